def test_a_working_driver_is_kept(host):
    assert not host.package("dkms").is_installed
    written = host.check_output("find /etc /usr/local /var/lib -name '*gpuops*' 2> /dev/null || true")
    assert bool(written) == (host.backend.hostname == "used")


def test_modprobe_and_systemd_read_the_late_load(host):
    if host.backend.hostname == "used":
        settings = host.check_output("/sbin/modprobe --showconfig").splitlines()
        assert {"blacklist amdgpu", "options amdgpu noretry=1"} <= set(settings)
        with host.sudo():
            verified = host.run("systemd-analyze verify --man=no gpuops-amdgpu.service")
            assert (verified.rc, verified.stderr) == (0, "")
            assert host.check_output("systemctl --root=/ is-enabled gpuops-amdgpu.service") == "enabled"
