"""The pytorch playbook over real SSH, with real rootless Podman, apt, venv and pip.

The GPUs are simulated, and the real CPU torch pretends to be a ROCm build. The tests share a host and run in order.
"""

import functools
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.pytorch.workspaces import VERSION

from tests.lab import PODMAN, TEST_PYTHON, Lab
from tests.lab.play import playbook
from tests.support import serving
from tests.support.ansible import ansible
from tests.support.serving import wheels

NO_FLOORS = {"bf16_tflops": 0, "copy_gb_s": 0, "host_gb_s": 0, "peer_gb_s": 0, "all_reduce_gb_s": 0}
LEFT = {"name": "left", "devices": "0-1", "volumes": "/data:ro", "env": {"GREETING": "it's $HOME"}}
RIGHT = {"name": "right", "method": "venv", "devices": [5], "packages": "extra", "env": {"GREETING": "it's $HOME"}}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_words):
        pass


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    wheels.add_torch(folder / "whl-multi-arch", VERSION, "gfx950")
    wheels.add_torch(folder / "whl-multi-arch", "2.11.0", "gfx942")
    wheels.add_wheel(folder / "pypi", "extra", "1.0", {"extra.py": ""}, "Requires-Dist: torch")
    with Lab() as lab, ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = lab.add("node01", mounts=TEST_PYTHON, packages=PODMAN)
        host.run("usermod --append --groups render,video ops")
        serving.lend_python(host, TEST_PYTHON)
        lab.share(server.server_port)
        lab.registry.push("lab/pytorch:1", files=wheels.torch_image())
        host.write("/etc/pip.conf", f"[global]\nindex-url = http://127.0.0.1:{server.server_port}/pypi/\n")
        host.index = f"http://127.0.0.1:{server.server_port}/whl-multi-arch/"
        host.image = f"{lab.registry.address}/lab/pytorch:1"
        yield host
        server.shutdown()


def provide(host, *workspaces, **variables):
    settings = {"pytorch_image": host.image, "pytorch_index_url": host.index, "container_images_keep_free": "100MiB"}
    variables = {**settings, "pytorch_workspaces": workspaces, "rocm_expect": NO_FLOORS, **variables}
    return playbook("playbooks/pytorch.yml", [host], **variables)


def module(host, name, *flags, **arguments):
    inventory = host.lab.inventory(host.lab.folder / "alone", [host])
    command = ["-i", inventory, "all", "-m", f"gpuops.rocm.{name}", "-a", json.dumps(arguments), *flags]
    return " ".join(ansible("ansible", *command).stdout.split())


def inside(host, name, command):
    return host.run(f"pytorch/{name}/bin/run {command}", user="ops").stdout


def test_a_container_and_a_venv_get_their_own_gpus_and_pass_the_kernels(host):
    run = provide(host, LEFT, RIGHT).passed()
    assert "left: pass on simulated GPUs 0,1" in run.text and "right: pass on simulated GPUs 5" in run.text
    assert inside(host, "left", "ls /dev/dri").split() == ["renderD128", "renderD129"]
    assert inside(host, "right", "printenv HIP_VISIBLE_DEVICES GREETING") == "5\nit's $HOME\n"
    assert inside(host, "left", "printenv GREETING") == "it's $HOME\n"
    installed = host.run("ls pytorch/right/venv/lib/*/site-packages", user="ops").stdout
    assert all(name in installed for name in (f"torch-{VERSION}", "rocm_sdk_device_gfx950", "extra.py"))
    assert host.run("HF_TOKEN=mine pytorch/left/bin/run printenv HF_TOKEN", user="ops").stdout == "mine\n"
    assert host.run("podman ps --quiet").stdout == ""


@pytest.mark.parametrize("name", ["left", "right"])
def test_each_command_reads_fabric_env_and_the_workspaces_variables_override_it(host, name):
    host.run("mkdir -p /etc/gpuops")
    host.write("/etc/gpuops/fabric.env", "# a note\nNCCL_IB_TC=104\r\nNCCL_IB_HCA==a:1,b:1\nGREETING=no\nnot a line\n")
    try:
        assert inside(host, name, "printenv NCCL_IB_TC NCCL_IB_HCA GREETING") == "104\n=a:1,b:1\nit's $HOME\n"
    finally:
        host.run("rm /etc/gpuops/fabric.env")


def test_with_no_rocm_and_no_python_given_validation_uses_a_workspace(host, tmp_path):
    all_but_the_build = ["compute.*", "memory.*", "link.*", "collective.*", "rccl.*"]
    playbook("playbooks/validate.yml", [host], validate_skip=all_but_the_build, rocm_report_dir=tmp_path)
    findings = json.loads((tmp_path / "report.json").read_text())["hosts"][host.name]["findings"]
    [build] = [finding for finding in findings if finding["check"] == "torch.build"]
    assert build["status"] == "pass" and "in /home/ops/pytorch/right/venv/bin/python is built" in build["summary"]
    output = module(host, "gpu_verify", level="quick", try_pythons=[])
    assert f"in {host.image.removesuffix(':1')}" in output and "and sees 8 GPUs" in output, output


def test_an_overlap_with_an_earlier_run_is_refused(host):
    third = {"name": "third", "devices": "1-2", "image": host.image}
    output = module(host, "pytorch_host", "--become", workspaces=[third])
    assert "workspace third of ops and the workspace left of ops would both have GPU 1." in output


def test_a_change_destroys_nothing_unless_allowed(host):
    inside(host, "left", "touch /installed-by-hand")
    output = module(host, "pytorch_workspace", workspaces=[{**LEFT, "image": host.image, "devices": 3}])
    assert "The workspace left was left as it is" in output and "pytorch_allow_replace" in output
    inside(host, "left", "test -e /installed-by-hand")


def test_wheels_with_no_code_for_the_gpu_leave_the_old_environment(host):
    older = {**RIGHT, "index_url": host.index, "version": "2.11.0"}
    assert "has no device-gfx950" in module(host, "pytorch_workspace", workspaces=[older], allow_replace=True)
    inside(host, "right", "python3 -c 'import extra'")


def test_a_build_that_fails_the_kernels_fails_the_run_and_a_removed_workspace_keeps_its_files(host):
    inside(host, "left", "touch results")
    wrong = {**LEFT, "devices": 5, "env": {"LAB_BUILT_FOR": "gfx942"}}
    run = provide(host, wrong, {"name": "right", "state": "absent"}, pytorch_allow_replace="yes", rocm_level="quick")
    run.refused("left: fail on simulated GPUs 5", "has no code for gfx950")
    assert host.run("ls /var/lib/gpuops/claims").stdout.split() == ["pytorch.ops.left.json"]
    host.run("cd pytorch && test -e left/results -a -d right/venv -a ! -e right/bin/run", user="ops")
