"""gpu_verify inside an image: real SSH, real Podman (as root and rootless) and real torch, on a lab host."""

import json
import sys

import pytest

from tests.lab import PODMAN, TEST_PYTHON, Lab
from tests.support.ansible import ansible
from tests.support.processes import wait_for

# The image borrows the tests' torch. Its python3 first proves that the container can open the device files.
PYTHON = f'#!/bin/sh\nset -e\n: <> /dev/kfd\n: <> /dev/dri/renderD128\nexec {sys.executable} "$@"\n'
IGNORES_SIGTERM = "#!/bin/sh\ntrap '' TERM\nexec sleep 4321\n"
CONTAINERS = "podman ps --all --quiet"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Lab() as lab:
        host = lab.add("node01", mounts=TEST_PYTHON, packages=PODMAN)
        host.run("usermod --append --groups render,video ops")
        volumes = json.dumps([f"{path}:{path}:ro" for path in TEST_PYTHON.values()])
        host.write("/etc/containers/containers.conf.d/50-torch.conf", f"[containers]\nvolumes = {volumes}\n")
        for name, script, users in (
            ("torch", PYTHON, ("root", "ops")),
            ("deaf", IGNORES_SIGTERM, ("root",)),
            ("new", "", ()),
        ):
            lab.registry.push(f"lab/{name}:1", files={"/usr/local/bin/python3": script}, tree=bool(users))
            for user in users:
                host.run(f"podman pull --quiet {lab.registry.address}/lab/{name}:1", user=user)
        host.inventory = lab.inventory(tmp_path_factory.mktemp("inventory") / "hosts")
        yield host


def call(host, image, *options, **arguments):
    arguments = {"image": f"{host.lab.registry.address}/lab/{image}:1", "devices": ["cpu:0", "cpu:1"], **arguments}
    command = ["-i", host.inventory, "all", "-m", "gpuops.rocm.gpu_verify", "-a", json.dumps(arguments), *options]
    return ansible("ansible", *command, env={"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}).stdout


def verify(host, image, *options, **arguments):
    output = call(host, image, *options, **arguments)
    assert "SUCCESS" in output, output
    return json.JSONDecoder().raw_decode(output.partition("=> ")[2])[0]


@pytest.mark.parametrize(("user", "options"), [("root", ["--become"]), ("ops", [])])
def test_the_kernels_pass_in_an_image(host, user, options):
    result = verify(host, "torch", *options)
    assert result["verdict"] == "pass", json.dumps(result["findings"])
    assert result["measurements"]["collective"]["correct"]
    assert host.run(CONTAINERS, user=user).stdout == ""


def test_a_missing_image_is_not_pulled(host):
    result = verify(host, "new", "--become")
    assert result["verdict"] == "unknown"
    assert "container_images" in result["findings"][0]["fix"]
    assert "lab/new" not in host.run("podman images").stdout


def test_a_container_that_ignores_the_deadline_is_removed(host):
    result = verify(host, "deaf", "--become", timeout=1)
    assert "the time was up" in result["findings"][0]["summary"]
    assert host.run(CONTAINERS).stdout == ""


def test_the_container_is_removed_when_the_module_is_killed(host):
    # The guard is a child of the module. In the host's own process namespace, only this test's processes show.
    host.write(
        "/root/kill-module",
        """until grep -qsa '^sleep.4321' /proc/[0-9]*/cmdline; do sleep 0.2; done
        guard=$(dirname "$(grep -lsa 'gpuops-guar[d]' /proc/[0-9]*/cmdline)")
        kill -9 "$(sed -n 's/^PPid:\\s*//p' "$guard/status")" && touch /root/killed
        """,
    )
    host.run("timeout 60 sh /root/kill-module >/dev/null 2>&1 &")
    assert "FAILED" in call(host, "deaf", "--become", timeout=60)
    host.run("test -e /root/killed")
    wait_for(lambda: host.run(CONTAINERS).stdout == "", 20)
