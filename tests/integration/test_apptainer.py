"""The real Apptainer under real Slurm, on nodes with no Docker, Podman or ROCm. Each test starts where the last ended.

tests/opt_in/test_real_enroot.py runs the same tests under Enroot.
"""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import ThreadingHTTPServer

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.request import new_test

from tests.support import apptainer, image_files, primus, registries
from tests.support.ansible import CHECKOUT
from tests.support.processes import wait_for
from tests.support.training import SCRIPT, TOKEN, assert_token_is_hidden, await_line, log, processes

PRINT_ENVIRONMENT = """    import glob
    names = ("HF_TOKEN", "ROCR_VISIBLE_DEVICES", "GLOO_SOCKET_IFNAME", "NOTE", "ROCM_PATH")
    print("given", *map(os.environ.get, names), glob.glob("/opt/rocm/*"), os.path.exists("/home/ops/.ssh"), flush=True)
    train(model"""
NOTE = "'$(id) `id` \"a\"'"


@pytest.fixture(scope="module")
def site():
    with image_files.site("apptainer", apptainer.mounts(), apptainer.offer) as made:
        yield made


@pytest.fixture(scope="module")
def first_run(site):
    return site.play("site", rocm_level="standard", validate_backend="native", validate_image=site.image)


def findings(run, check):
    hosts = json.loads((run.reports / "report.json").read_text())["hosts"].values()
    return [finding for host in hosts for finding in host["findings"] if finding["check"] == check]


def image_file(site):
    (path,) = site.folder.glob(f"*-{site.digest[7:]}/image.*")
    return path


def assert_nothing_is_left(site):
    def left():
        scratch = "ls -d /tmp/gpuops-container-* /var/tmp/gpuops-convert-*; pgrep -fa '[s]quashfuse|[f]use-overlayfs'"
        return "".join(node.run(scratch, check=False).stdout for node in site.nodes)

    wait_for(lambda: not left(), 20)


def test_the_nodes_share_one_converted_image_and_both_pass_in_it(site, first_run):
    assert "2 of 2 nodes are fit (standard" in first_run.passed().text
    for check in ("container.image", "compute.exact", "collective.correct", "rccl.correct", "rdma.container"):
        assert {finding["status"] for finding in findings(first_run, check)} == {"pass"}, check
    assert any("over 2 nodes is right" in each["summary"] for each in findings(first_run, "collective.correct"))
    path = image_file(site)
    assert json.loads(path.with_name("source.json").read_text())["digest"] == site.digest
    assert {each.resolve() for each in site.folder.iterdir()} == {path.parent, path}  # the second is the tag's link
    assert not site.nodes[0].run("command -v docker podman; ls -d /opt/rocm", check=False).stdout
    assert_nothing_is_left(site)


@pytest.mark.usefixtures("first_run")
def test_a_rerun_changes_nothing(site):
    before = image_file(site).stat()
    assert set(site.play("site").passed().changed.values()) == {0}
    assert image_file(site).stat().st_ino == before.st_ino


@pytest.mark.usefixtures("first_run")
def test_two_nodes_train_under_slurm_with_only_the_jobs_gpus_and_variables(site, tmp_path):
    script = tmp_path / "model.py"
    script.write_text((CHECKOUT / SCRIPT["train_script"]).read_text().replace("    train(model", PRINT_ENVIRONMENT))
    for node in site.nodes:
        node.write("/etc/gpuops/fabric.env", "GLOO_SOCKET_IFNAME=eth0\n")
        node.run("mkdir -p /opt/rocm/of-the-host /home/ops/.ssh")
    job = {"train_script": f"../{'../' * len(CHECKOUT.parts)}{script}", "train_launcher": "slurm", "train_gpus": 1}
    run = site.play("train", "-e", json.dumps({"train_env": {"NOTE": NOTE}}), env={"HF_TOKEN": TOKEN}, **job)
    assert (run.passed().job["state"], run.job["nodes"]) == ("succeeded", ["node01", "node02"])
    assert run.job["figures"]["last_loss"] < run.job["figures"]["first_loss"] / 2
    given = [line.partition("given ")[2] for line in log(site.nodes[0], "model").splitlines() if "given " in line]
    assert given == [f"[removed] 0 eth0 {NOTE} None ['/opt/rocm/lib'] False"] * 2
    assert_token_is_hidden(site.nodes, run)
    assert_nothing_is_left(site)


@pytest.mark.usefixtures("first_run")
def test_a_job_that_is_killed_leaves_no_process_and_no_folder(site, tmp_path):
    (tmp_path / "deaf.py").write_text("import os, time\nprint('step: 1 loss: 2', flush=True)\ntime.sleep(4321)\n")
    job = {"train_script": f"../{'../' * len(CHECKOUT.parts)}{tmp_path}/deaf.py", "train_gpus": 1, "train_wait": 0}
    node = site.nodes[0]
    site.play("train", nodes=[node], **job).passed()
    await_line(node, "deaf", "step: 1")
    node.run("pkill -KILL -f '^[^ ]*python[^ ]* -m torch.distributed.run'")  # its rank has a session of its own
    wait_for(lambda: "deaf.py" not in processes(node), 30)
    assert_nothing_is_left(site)


@pytest.mark.usefixtures("first_run")
def test_primus_passes_its_checklist_in_the_image(site, tmp_path):
    primus.pack(tmp_path / "primus.tar")
    node = site.nodes[0]
    node.run("base64 -d | tar -C / -x", stdin=base64.b64encode((tmp_path / "primus.tar").read_bytes()).decode())
    run = site.play("primus", nodes=[node], primus_repository=primus.REPOSITORY, primus_image=site.image).passed()
    assert all(f"pass primus.{check}" in run.text for check in ("container", "gemm", "preflight")), run


@pytest.mark.usefixtures("first_run")
def test_a_users_own_file_gets_the_hosts_rdma_provider_only_on_request(site):
    def summary():
        test = new_test("rdma", "RDMA", "rdma", {"image": own, "engine": site.engine, "skip": ["rdma.gpu_direct"]})
        result = site.module("run_tests", action="run", request={"steps": [test]}, engine=None)
        return result["tests"]["rdma"]["findings"][0]["summary"]

    node, own = site.nodes[0], f"~/own{image_file(site).suffix}"
    node.run(f"cp {image_file(site)} {own}", user="ops")
    assert site.module("image_pull", images=[{"name": own}])["changed"] is False
    assert "The image opens mlx5_0" in summary()
    node.run("rm /etc/gpuops/host-provider")
    assert "The image opens" not in summary()


def test_a_killed_conversion_leaves_no_image_and_only_one_of_two_nodes_converts(site):
    lab, (node, other) = site.slurm.controller.lab, site.nodes
    digest, asked, release = lab.registry.push("lab/small:1", {"/hello": "hello"}, tree=False), [], threading.Event()

    def hold_blobs(handler):
        if handler.headers.get("Authorization") != f"Basic {registries.BASIC}":
            return 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""
        if "/blobs/" in handler.path:
            asked.append(handler.path)
            release.wait(60)
        port, headers = (
            int(lab.registry.address.split(":")[1]),
            {"Accept": "application/vnd.oci.image.manifest.v1+json"},
        )
        return registries.request(port, handler.command, handler.path, None, headers)

    with registries.serving(ThreadingHTTPServer(("127.0.0.1", 0), registries.Handler), hold_blobs) as server:
        lab.share(server.server_port)
        folder, name = lab.shared / "small", f"127.0.0.1:{server.server_port}/lab/small@{digest}"
        arguments = {"images": [{"name": name}], "image_dir": str(folder), "keep_free": "0"}
        pull = partial(site.module, "image_pull", logins=[registries.login(server.server_port)], **arguments)
        with ThreadPoolExecutor() as pool:
            killed = pool.submit(pull)
            wait_for(lambda: asked or killed.done(), 30)
            assert registries.PASSWORD not in processes(node) and registries.BASIC not in processes(node)
            node.run("pkill -KILL -n -f '[m]odules.image_pull'; pkill -KILL -f '[d]ocker://'")
            assert "was ended on the node" in killed.result()["msg"]
            wait_for(lambda: [path.suffix for path in folder.iterdir()] == [".lock"], 10)
            asked.clear()
            first = pool.submit(pull, node=other)
            wait_for(lambda: asked, 30)
            second = pool.submit(pull)
            node.run("until grep -qs 'another node' /dev/shm/gpuops-pull-*/progress; do sleep 0.1; done", timeout=30)
            release.set()
            assert first.result()["pulled"] == second.result()["pulled"] == [name]
    assert asked.count(asked[-1]) == 1  # the layer is downloaded once
    assert [path.name[-64:] for path in folder.iterdir()] == [digest[7:]]
    assert not any(registries.PASSWORD.encode() in path.read_bytes() for path in folder.glob("*/*"))
    assert_nothing_is_left(site)
