"""The role rccl_tests on a lab host with a simulated MI355X tree: real SSH and Podman, and the program's stand-in."""

import json

import pytest

from tests.lab import PODMAN, Lab, play
from tests.support import rccl
from tests.support.ansible import ansible


@pytest.fixture(scope="module")
def host():
    with Lab() as lab:
        host = lab.add("node01", packages=PODMAN)
        host.run("usermod --append --groups render,video ops")
        yield host


@pytest.fixture(scope="module")
def image(host):
    host.lab.registry.push("lab/rccl:1", {"/opt/rccl-tests/build/all_reduce_perf": rccl.STAND_IN})
    name = f"{host.lab.registry.address}/lab/rccl:1"
    play.role("container_images", host, rocm_images=name, container_images_keep_free=0).passed()
    return name


def test_a_host_with_no_rocm_is_left_alone_and_does_not_pass(host):
    before = play.state(host)
    run = play.role("rccl_tests", host).refused("unknown rccl.correct: There is no all_reduce_perf on the host.")
    assert (run.changed, play.state(host)) == ({"node01": 0}, before)


def test_the_quick_level_builds_and_runs_nothing(host):
    settings = {"rocm_level": "quick", "rccl_tests_build": "always", "rccl_tests_repository": "/nonexistent"}
    assert play.role("rccl_tests", host, **settings).passed().changed == {"node01": 0}


def test_a_slow_node_fails_the_role(host):
    host.write("/srv/own/all_reduce_perf", rccl.STAND_IN, 0o755)
    run = play.role("rccl_tests", host, rccl_tests_binary="/srv/own", rccl_tests_env={"STAND_IN_BUSBW": 300})
    run.refused("fail rccl.bandwidth: An all-reduce of 8 GiB reaches 299.", "the floor is 350. Fix:")


def test_it_runs_in_the_pinned_image(host, image):
    # The image can now be found only by its digest.
    host.run(f"podman tag {image} {image}-kept && podman untag {image} {image}", user="ops")
    run = play.role("rccl_tests", host, rocm_images=image, rccl_tests_image=image).passed()
    assert "pass rccl.correct: No wrong value in 31 sizes. pass rccl.bandwidth" in run.text


def test_a_hang_in_a_container_leaves_nothing(host, image, tmp_path):
    host.run(f"podman pull --quiet {image}", user="ops")
    arguments = {"image": [f"{image}-absent", image], "timeout": 5, "env": {"STAND_IN_FAULT": "p2p-hang"}}
    command = ["-i", host.lab.inventory(tmp_path / "hosts"), "all", "-m", "gpuops.rocm.rccl_test", "-a"]
    output = play.Run(ansible("ansible", *command, json.dumps(arguments))).passed().text
    assert "had not ended in 5 s" in output and "verdict: fail" in output
    assert host.run("podman ps --all --quiet; pgrep -f '[a]ll_reduce_perf'", user="ops", check=False).stdout == ""
