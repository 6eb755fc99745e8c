"""RVS and TransferBench on one host: installed with real apt from AMD's repositories, and their stand-ins."""

import json
from pathlib import Path

import pytest

from tests.lab import Lab, amd_repository
from tests.lab.play import state
from tests.support import software, vendor
from tests.support.software import passed, refused

# Replaces the main block of amd_repository.py. It builds both of AMD's package streams, with RVS and TransferBench.
BUILD = """
def build_debs(usual=rocm):
    names = {"rocm-validation-suite7.2.4": "rvs", "transferbench-dev7.2.4": "TransferBench"}
    files = {name: {f"/opt/rocm-7.2.4/bin/{tool}": "#!/bin/sh"} for name, tool in names.items()}
    more = [Package(name, "1-1", files[name], ("rocm-core7.2.4",)) for name in names]
    apt_repository(TOP / "rocm/apt/7.2.4", SUITE, usual("7.2.4") + more)
    runtime = Package("amdrocm-runtime", "10.2.0-4", {}, ("amdrocm-base10.2",))
    apt_repository(TOP / "rocm/core/packages/debian12", "stable", [*core("10.0.0"), core("10.2.0")[0], runtime])
    both = {f"/opt/rocm/extras-10/bin/{tool}": "#!/bin/sh" for tool in names.values()}
    rvs = Package("amdrocm10-rvs", "1.7.112-1077", both, (runtime.name,))
    apt_repository(TOP / "rocm/extras/rvs/packages/debian12", "stable", [rvs])
main()
"""
STEP = f"""
import json, pathlib
from {software.PACKAGE}.module_utils._measure.vendor import steps
from {software.PACKAGE}.module_utils._node.facts.node import gather
step = next(step for step in steps.for_model("MI355X") if step.id == "rvs_level_4")
print(json.dumps(steps.run(step, gather(), pathlib.Path("/var/tmp/logs"))))
"""


@pytest.fixture(scope="module")
def host():
    with Lab() as lab:
        yield lab.add("node01", mounts=software.MOUNTS, packages=["gpg", "gpg-agent"])


def test_a_step_runs_on_a_host_and_names_its_slow_gpu(host):
    vendor.install(host, slow_gpu=3)
    result = json.loads(host.run(f"{software.PYTHON} -", stdin=STEP).stdout)
    assert (result["status"], result["findings"][0]["subject"]) == ("fail", "0000:75:00.0")
    runs = host.run(f"cat {vendor.RUNS} && rm -r /{vendor.PREFIX}").stdout
    assert [line.split()[1:3] for line in runs.splitlines()] == [["rvs", "-g"], ["rvs", "-c"]]


def test_the_tools_come_from_the_repository_that_matches_the_nodes_rocm(host):
    def install(**options):
        return software.module(host, "acceptance_tools", **options)

    refused(install(), "need ROCm on the host", "rocm_sdk")
    host.write("/opt/rocm-7.1.1/.info/version", "7.1.1\n")
    refused(install(), "did not install ROCm 7.1.1", "rocm-validation-suite7.1.1 and transferbench-dev7.1.1")

    host.write("/opt/rocm-7.1.1/.info/version", "10.0.0\n")
    refused(install(), "not from AMD's packages", "/opt/rocm/extras-10")

    script = Path(amd_repository.__file__).read_text().partition("if __name__")[0] + BUILD
    key = host.run("rm -r /opt/rocm-7.1.1 && python3 -", stdin=script).stdout.strip()
    access = {"mirror": f"file://{amd_repository.TOP}", "key_fingerprint": key}
    passed(software.module(host, "rocm_sdk", version="7.2.4", profile="runtime", modules=False, **access))
    planned = passed(install(check_mode=True))
    assert planned["actions"] == ["install rocm-validation-suite7.2.4", "install transferbench-dev7.2.4"]
    assert planned["tools"] == {"rvs": None, "transferbench": None}

    pin = "/etc/apt/preferences.d/0-none"
    host.write(pin, "Package: transferbench-dev7.2.4\nPin: version *\nPin-Priority: -1\n")
    partly = passed(install())
    assert partly["actions"] == planned["actions"][:1]
    assert "TransferBench is not installed" in str(partly["warnings"])
    host.run(f"rm {pin}")
    assert passed(install())["tools"] == {"rvs": "/opt/rocm/bin/rvs", "transferbench": "/opt/rocm/bin/TransferBench"}
    assert not passed(install())["changed"]

    core = {"version": "10.0.0", "profile": "runtime", "modules": False, "allow_replace": True}
    passed(software.module(host, "rocm_sdk", **core, **access))
    before = state(host)
    assert "extras/rvs/packages/debian12" in passed(install(check_mode=True, **access))["actions"][-1]
    refused(install(**{**access, "key_fingerprint": "AB" * 20}), "was not trusted")
    assert state(host) == before
    assert passed(install(**access))["tools"]["transferbench"] == "/opt/rocm/extras-10/bin/TransferBench"
    assert host.run("/opt/rocm/bin/hipconfig").stdout == "10.0.0\n"
    assert not passed(install(**access))["changed"]
