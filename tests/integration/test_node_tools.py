"""The checks that run programs, on a lab host. AMD's tools are stand-ins that print the real captures."""

import json
import re

import pytest

from tests.lab import Lab
from tests.support.ansible import ansible
from tests.support.captures import capture

TOOLS = "/opt/rocm/bin"
HANG = "#!/bin/sh\nexec sleep 987\n"


@pytest.fixture(scope="module")
def host():
    with Lab() as lab:
        yield lab.add("node01", profile="mi300a")  # four GPUs, like the captures


def node_check(host, programs, *flags, **arguments):
    host.run(f"rm -rf {TOOLS}; mkdir -p {TOOLS}")
    for name, script in programs.items():
        host.write(f"{TOOLS}/{name}", script, 0o755)
    inventory, task = host.lab.inventory(host.lab.folder / "hosts"), json.dumps({"root": "/", **arguments})
    env = {"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}
    done = ansible("ansible", "all", "-i", inventory, "-m", "gpuops.rocm.node_check", "-a", task, *flags, env=env)
    assert done.returncode == 0, done.stdout
    findings = json.loads(done.stdout.partition("=>")[2])["findings"]
    return {(f["check"], f["subject"]): (f["status"], f["summary"]) for f in findings}


def printing(text):
    return f"#!/bin/sh\ncat <<'END'\n{text}\nEND\n"


def test_tools_that_agree_with_the_kernel_pass(host):
    programs = {"rocminfo": "rocminfo/mi300x.txt", "amd-smi": "amd-smi/mi300a-static.txt"}
    found = node_check(host, {name: printing(capture(path).read_text()) for name, path in programs.items()})
    for name in programs:
        assert found["rocm.runtime", name] == ("pass", f"{name} lists 4 GPUs, and the kernel has 4.")


def test_a_hang_and_a_lost_gpu_fail_and_the_other_checks_report(host):
    three = re.split(r"Agent 6\b", capture("rocminfo/mi300x.txt").read_text())[0] + "\n*** Done ***"
    found = node_check(host, {"rocminfo": printing(three), "amd-smi": HANG, "podman": HANG}, timeout=4, engine="podman")
    assert found["rocm.runtime", "rocminfo"] == ("fail", "rocminfo lists 3 GPUs, and the kernel has 4.")
    assert found["rocm.runtime", "amd-smi"] == ("fail", "amd-smi hangs: it gave no answer by the deadline.")
    assert found["container.engine", None] == ("fail", "podman does not work for this user: no answer in 4 s")
    assert found["gpu.count", None] == ("pass", "4 GPUs.")
    assert host.run("grep -ls '98[7]' /proc/[0-9]*/cmdline", check=False).stdout == ""


def test_broken_tools_an_old_docker_and_a_missing_image_are_reported(host):
    programs = {
        "rocminfo": "#!/bin/sh\necho 'Unable to open /dev/kfd read-write: Permission denied'; exit 1\n",
        "amd-smi": printing("something else"),
        "docker": '#!/bin/sh\n[ "$1" = info ] && echo 20.10.24+dfsg1 /var/lib/docker\n',
    }
    found = node_check(host, programs, images=[f"rocm/pytorch@sha256:{'0' * 64}"])
    assert [found["rocm.runtime", name][0] for name in ("rocminfo", "amd-smi")] == ["fail", "unknown"]
    assert found["container.engine", None] == ("fail", "Docker is 20.10.24+dfsg1, and 24 or newer is needed.")
    assert [status for (check, _subject), (status, _summary) in found.items() if check == "container.image"] == ["fail"]


def test_missing_rocm_tools_give_no_finding_but_a_missing_engine_fails(host):
    found = node_check(host, {}, engine="docker")
    assert found["container.engine", None] == ("fail", "docker is not installed.")
    assert not [key for key in found if key[0] == "rocm.runtime"]


def test_under_become_access_is_still_judged_for_the_user_who_connected(host):
    status, summary = node_check(host, {}, "--become")["gpu.access", "ops"]
    assert (status, summary[:25]) == ("fail", "ops cannot open /dev/kfd,")
