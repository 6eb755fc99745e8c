"""RDMA from an image, with the real libibverbs in Podman, and from the GPUs, with a stand-in for perftest."""

import base64
import json
import subprocess

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.request import new_test

from tests.lab import PODMAN, SETTINGS, Lab
from tests.lab.play import role
from tests.support import fabric, perftest_source
from tests.support.ansible import ansible

LIBRARIES = "libibverbs1 libnl-3-200 libnl-route-3-200"


@pytest.fixture(scope="module")
def host():
    """The image `plain` has no libibverbs, `bare` has no provider for it, and `full` has Debian's."""
    with Lab() as lab:
        host = lab.add("node01", profile="mi355x_bnxt", mounts={fabric.SUPPORT: "/opt/support"}, packages=PODMAN)
        for path in host.node.glob("sys/class/infiniband_verbs/uverbs*/dev"):
            path.write_text("1:3\n")  # libibverbs checks the device file's number, and ours are null devices
        for path in host.node.glob("sys/class/infiniband/*/device/modalias"):
            path.write_text(path.read_text().replace("d00001760", "d00001750"))  # a model that Debian 12 knows
        host.install("--no-install-recommends", "ibverbs-providers", "perftest")
        host.run("usermod --append --groups render,video ops")
        lab.registry.push("lab/debian:12")
        host.run(
            f"""set -e; podman pull -q {lab.registry.address}/lab/debian:12; podman tag lab/debian:12 plain
            add() {{
                podman create -q --name new plain
                dpkg -L $2 | grep -E '\\.so|\\.driver' | sed 's,^/lib,/usr/lib,' | tar -c -T - | podman cp - new:/
                podman commit -q new $1; podman rm new
            }}
            add bare "{LIBRARIES}"; add full "{LIBRARIES} ibverbs-providers"
            """,
            user="ops",
        )
        yield host


def findings(host, become=False, **arguments):
    inventory, play, result = (host.lab.folder / name for name in ("cluster", "play.yml", "result.json"))
    keep = {
        "copy": {"content": "{{ result.tests.rdma.findings | to_json }}", "dest": str(result)},
        "delegate_to": "localhost",
    }
    request = {"steps": [new_test("rdma", "RDMA", "rdma", {"skip": [], **arguments})]}
    tasks = [
        {"gpuops.rocm.run_tests": {"action": "run", "request": request}, "register": "result", "become": become},
        keep,
    ]
    play.write_text(json.dumps([{"hosts": "gpu_nodes", "gather_facts": False, "tasks": tasks}]))
    done = ansible("ansible-playbook", play, "-i", host.lab.inventory(inventory))
    assert done.returncode == 0, done.stdout
    return json.loads(result.read_text())


def image_finding(host, image):
    (finding,) = findings(host, image=image, skip=["rdma.gpu_direct"])
    return finding


def test_an_image_that_would_fall_back_to_tcp_is_named_with_its_cause(host):
    assert "has no libibverbs" in image_finding(host, "plain")["summary"]
    versions = list(host.node.glob("sys/class/infiniband_verbs/uverbs*/abi_version"))
    try:
        for path in versions:
            path.write_text("6\n")  # as Broadcom's own driver has it
        finding = image_finding(host, "full")
    finally:
        for path in versions:
            path.write_text("1\n")
    assert finding["status"] == "fail"
    assert "does not match the host's bnxt_re driver" in finding["summary"]


def test_the_printed_fix_gives_the_image_the_hosts_provider(host):
    finding = image_finding(host, "bare")
    assert (finding["status"], finding["role"]) == ("fail", "rdma")
    variables = {**SETTINGS, "rdma_packages": [], **finding["role_variables"]}
    role("rdma", host, **variables).passed()
    # The image now sees the devices. It cannot open them, since they are null devices.
    assert "cannot open bnxt_re0" in image_finding(host, "bare")["summary"]
    role("rdma", host, **{**variables, "rdma_host_provider": False}).passed()
    host.run("test ! -e /etc/gpuops/host-provider")


def test_debians_perftest_cannot_use_a_gpu(host):
    (finding,) = findings(host)
    assert (finding["status"], finding["summary"]) == ("unknown", "This ib_write_bw has no --use_rocm.")


def test_the_printed_fix_builds_a_perftest_that_can_use_a_gpu(host, tmp_path):
    """The lab offers neither autotools nor the headers, and our small repository needs none."""
    (finding,) = findings(host)
    host.install("--no-install-recommends", "git", "make")
    tools = [f"/usr/local/bin/{name}" for name in ("g++", "autoconf", "automake", "libtoolize")]
    headers = [
        *(f"/usr/include/{path}" for path in perftest_source.HEADERS),
        *(f"/opt/sdk/{path}" for path in perftest_source.ROCM),
    ]
    host.run(f"for path in {' '.join(tools + headers)}; do install -D /dev/null $path; done")
    bundle = ["git", "-C", perftest_source.write(tmp_path), "bundle", "create", "-q", "-", "--all"]
    packed = base64.b64encode(subprocess.run(bundle, check=True, capture_output=True).stdout).decode()
    host.run(f"echo {packed} | base64 -d > /srv/perftest.bundle")
    build = {"repository": "/srv/perftest.bundle", "ref": "good", "rocm_path": "/opt/sdk"}
    variables = {**SETTINGS, "rdma_packages": [], **{f"rdma_perftest_{name}": value for name, value in build.items()}}
    try:
        role(finding["role"], host, **variables, **finding["role_variables"]).passed()
        assert [each["status"] for each in findings(host)] == ["pass"] * 8
    finally:
        host.run("rm -rf /opt/gpuops/perftest")


def test_the_gpus_with_a_bad_path_are_named_and_dmabuf_is_tried(host):
    host.run("ln -s /opt/support/perftest_stand_in.py /usr/local/bin/ib_write_bw")
    host.write("/etc/rdma-rates", json.dumps({"gpu2": 40, "gpu5": 0, "gpu6": 150, "peer_memory": False, "tclass": 104}))
    host.run("mkdir -p /etc/gpuops; echo NCCL_IB_TC=104 > /etc/gpuops/fabric.env")
    try:
        found = findings(host)
    finally:
        host.run("rm /usr/local/bin/ib_write_bw")
    assert [f["status"] for f in found] == ["pass", "pass", "fail", "pass", "pass", "fail", "warn", "pass"]
    assert "between 0000:65:00.0 and bnxt_re2:1 reaches 80 Gb/s" in found[2]["summary"]
    assert host.run("pgrep -f ib_write_b[w]", check=False).stdout == ""


def test_root_is_told_of_a_bad_cable_with_its_serial(host):
    host.run("ln -s /opt/support/cable_tools.py /usr/local/bin/ethtool")
    host.write("/usr/local/bin/cables.json", json.dumps({"rdma3": {"serial": "BC3", "uncorrectable_blocks": 5}}))
    found = findings(host, become=True, skip=["rdma.gpu_direct"])
    assert [f["status"] for f in found] == ["pass"] * 3 + ["warn"] + ["pass"] * 4
    assert "The cable of bnxt_re3:1 (serial BC3) has 5 new blocks" in found[3]["summary"]


def test_an_image_whose_provider_opens_the_ports_passes(host):
    """The provider of soft-RoCE takes a device by its name, and asks nothing of it that a null device refuses."""
    for number in range(8):
        device = host.node / f"sys/class/infiniband/bnxt_re{number}"
        (device / "device/modalias").unlink()
        device.rename(device.with_name(f"rxe{number}"))
        (host.node / f"sys/class/infiniband_verbs/uverbs{number}/ibdev").write_text(f"rxe{number}\n")
        (host.node / f"sys/class/infiniband_verbs/uverbs{number}/abi_version").write_text("2\n")
    assert (
        image_finding(host, "full")["summary"] == "The image opens rxe0, rxe1, rxe2, rxe3, rxe4, rxe5, rxe6 and rxe7."
    )
