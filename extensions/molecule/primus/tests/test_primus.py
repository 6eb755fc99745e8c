def test_the_checkout_is_the_release_with_its_submodule(host):
    assert host.file("/home/ops/Primus/VERSION").content_string == "v26.4.0"
    assert host.file("/home/ops/Primus/third_party/torchtitan/train.py").exists


def test_the_preflight_has_run(host):
    assert host.file(f"/home/ops/Primus/output/preflight/{host.backend.hostname}/preflight_report.md").exists


def test_one_host_has_the_container_and_the_other_one_build(host):
    if host.backend.hostname == "fresh":
        assert host.check_output("podman exec training_env sh -c ': <> /dev/kfd && cat VERSION'") == "v26.4.0"
    else:
        assert host.file("/home/ops/primus-env/builds").content_string == "built\n"
        assert host.file("/home/ops/Primus/checkpoint").content_string == "mine\n"
