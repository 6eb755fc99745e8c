def login(host, command):
    return host.check_output("bash --login -c %s", command).split()


def test_the_pinned_release_is_the_default_even_beside_a_newer_one(host):
    assert login(host, "hipconfig; /opt/rocm/bin/hipconfig; echo $ROCM_PATH") == ["7.2.0", "7.2.0", "/opt/rocm-7.2.0"]
    assert "=> /opt/rocm-7.2.0/lib/" in host.check_output("/sbin/ldconfig -p")


def test_each_release_has_a_module(host):
    for release in ["7.1.1", "7.2.0", *(["7.2.4"] if host.backend.hostname == "used" else [])]:
        shown = login(host, f"module load rocm/{release}; hipconfig; echo $LD_LIBRARY_PATH")
        assert shown == [release, f"/opt/rocm-{release}/lib"]
    assert login(host, "module load rocm; echo $LOADEDMODULES") == ["rocm/7.2.0"]
