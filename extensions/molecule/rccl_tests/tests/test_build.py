import json

PREFIX = "/opt/gpuops/rccl-tests"


def test_only_the_host_that_lacked_it_builds(host):
    fresh = host.backend.hostname == "fresh"
    assert (host.file(PREFIX).exists, host.exists("make")) == (fresh, fresh)


def test_an_ordinary_user_can_run_it(host):
    program = f"{PREFIX}/bin/all_reduce_perf" if host.backend.hostname == "fresh" else "all_reduce_perf"
    assert "Out of bounds values : 0 OK" in host.check_output("%s -g 8", program)


def test_the_build_is_the_pinned_one_for_this_gpu(host):
    if host.backend.hostname == "used":
        assert not host.file("/usr/local/bin/all_reduce_perf").contains("^# built with")
    else:
        assert host.file(f"{PREFIX}/bin/alltoall_perf").contains("^# built with --offload-arch=gfx950$")
        assert json.loads(host.file(f"{PREFIX}/gpuops-build.json").content)["ref"] == "v1"
