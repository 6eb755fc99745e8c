"""What `state: absent` removes and what it keeps, in the cases that need no lab host."""

import json
import os
import shutil

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import access, docker, perftest, podman, rdma
from ansible_collections.gpuops.rocm.plugins.module_utils._containers import provider
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import environment
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import conf, converge, gres
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm.standalone import install, settings
from ansible_collections.gpuops.rocm.plugins.module_utils._system import acl, changes, logind, systemd
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import HEADER, Changes
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load

CHECK = str(install.PROGRAM)
ADDED = f"\n{conf.MARK}\nHealthCheckProgram={CHECK}\nHealthCheckInterval=300\nPropagateResourceLimitsExcept=MEMLOCK\n"
# As release 0.1.0 wrote it, with the default limits.
OLD_PAM_FILE = HEADER + "".join(f"{who} - memlock unlimited\n{who} - nofile 1048576\n" for who in ("*", "root"))


def ulimit(name, value):
    return {name: {"Name": name, "Soft": value, "Hard": value}}


class DockerNode:
    """A node with Docker and no systemd. The rdma role's files are redirected to one folder."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        for module, name, value in [
            (rdma, "PAM_FILE", folder / "pam"),
            (rdma, "MANAGER_FILE", folder / "manager"),
            (rdma, "UNIT_FILE", f"{folder}/{{}}.conf"),
            (rdma, "SLURMD_FILE", f"{folder}/slurmd.service.conf"),
            (rdma, "SLURM_GPU_SETTINGS", folder / "node-check"),
            (rdma, "grantable", lambda _changes, asked: asked),
            (docker, "DAEMON_JSON", folder / "daemon.json"),
            (docker, "RESTART_DUE", folder / "run/due"),
            (docker, "_validate", lambda _new: None),
            (podman, "LIMITS_CONF", folder / "podman"),
            (logind, "KEEP_IPC", folder / "logind"),
            (perftest, "PREFIX", folder / "perftest"),
            (provider, "ASKED", folder / "provider"),
            (changes, "FOLDER", folder),
            (systemd, "running", lambda: False),
            (shutil, "which", lambda name: name == "dockerd"),
        ]:
            monkeypatch.setattr(module, name, value)

    def run(self, state, memlock="unlimited", keeps=(), check_mode=False, services=("ssh", "slurmd")):
        done = Changes(check_mode)
        rdma.converge(done, [], memlock, 1048576, list(services), [], False, list(keeps), None, state)
        return done.actions

    def write_daemon_json(self, given):
        docker.DAEMON_JSON.write_text(json.dumps(given))

    def files(self):
        return {path.name for path in self.folder.iterdir() if path.is_file()}


@pytest.fixture
def node(tmp_path, monkeypatch):
    return DockerNode(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "theirs",
    [
        {"debug": True},
        {"default-ulimits": {**ulimit("nofile", 4096), **ulimit("nproc", 99)}},
        {"default-ulimits": ulimit("memlock", -1)},  # the same as ours
    ],
)
def test_absent_restores_dockers_earlier_ulimits(node, theirs):
    node.write_daemon_json(theirs)
    node.run("present", "64GiB", services=["pbs"])
    node.run("present")
    planned = node.run("absent", check_mode=True)
    assert node.run("absent") == planned
    assert (docker.settings(), node.files(), node.run("absent")) == (theirs, {"daemon.json"}, [])


def test_absent_keeps_docker_ulimits_that_the_site_changed_or_asked_to_keep(node):
    node.run("present")
    theirs = {"default-ulimits": {**ulimit("memlock", -1), **ulimit("nofile", 4096)}}
    node.write_daemon_json(theirs)
    node.run("absent", keeps=["memlock"])
    assert docker.settings() == theirs


@pytest.mark.parametrize("rerun", [False, True])
def test_absent_recognises_the_first_releases_ulimits_by_its_pam_file(node, rerun):
    rdma.PAM_FILE.write_text(OLD_PAM_FILE)
    node.write_daemon_json({"default-ulimits": {**ulimit("memlock", -1), **ulimit("nofile", 4096)}})
    if rerun:
        node.run("present", "64GiB")
    node.run("absent")
    assert (docker.settings(), node.files()) == ({"default-ulimits": ulimit("nofile", 4096)}, {"daemon.json"})


def test_slurmds_limits_stay_until_both_rdma_and_slurm_gpu_are_removed(node, monkeypatch):
    monkeypatch.setattr(install, "remove", lambda _changes: None)
    node.run("present")
    converge._undo(Changes(False), None, None)
    rdma.SLURM_GPU_SETTINGS.touch()
    node.run("absent")
    assert node.files() == {"daemon.json", "node-check", "slurmd.service.conf"}
    converge._undo(Changes(False), None, None)
    assert "slurmd.service.conf" not in node.files()


def test_rdma_detects_slurm_gpu_by_the_path_of_its_settings_file():
    assert rdma.SLURM_GPU_SETTINGS == settings.PATH


def test_absent_keeps_a_fabric_env_that_the_site_wrote(tmp_path):
    path, done = tmp_path / "etc/gpuops/fabric.env", Changes(False)
    path.parent.mkdir(parents=True)
    path.write_text("NCCL_DEBUG=INFO\n")
    environment.converge(done, str(tmp_path), {}, [], None, "absent")
    assert (path.read_text(), done.actions, len(done.warnings)) == ("NCCL_DEBUG=INFO\n", [], 1)


@pytest.mark.parametrize(
    ("below", "left"),
    [
        (ADDED, ""),
        (ADDED + "Prolog=/site\n", "Prolog=/site\n"),
        (ADDED.replace("\n", "\r\n"), ""),
        (f"\n{conf.MARK}\nPropagateResourceLimitsExcept=MEMLOCK\nHealthCheckInterval=60\n", "HealthCheckInterval=60\n"),
        (ADDED.replace("MEMLOCK", "MEMLOCK,STACK"), "PropagateResourceLimitsExcept=MEMLOCK,STACK\n"),
        ("HealthCheckInterval=300\n", "HealthCheckInterval=300\n"),
    ],
)
def test_only_our_lines_are_removed_from_slurm_conf(tmp_path, below, left):
    path, theirs, done = tmp_path / "slurm.conf", b"# caf\xe9\nStoragePass=hunter2\n", Changes(False)
    path.write_bytes(theirs + below.encode())
    done.cut(path, conf.added(CHECK))
    assert (path.read_bytes(), "hunter2" in str(done.diffs)) == (theirs + left.encode(), False)


def test_a_shared_gres_conf_is_deleted_with_its_last_line(tmp_path):
    class Slurm(str):
        def run(self, *_words):
            return self

    path, lock = tmp_path / "gres.conf", tmp_path / converge.LOCK
    lines = {name: f"NodeName={name} Name=gpu File=/dev/dri/renderD128 {gres.MARK}\n" for name in ("a1", "a10")}
    path.write_text("".join(lines.values()))
    converge._remove_gres(Changes(False), Slurm("a1"), str(tmp_path))
    assert (path.read_text(), lock.exists()) == (lines["a10"], True)
    converge._remove_gres(Changes(False), Slurm("a10"), str(tmp_path))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        (ADDED, False),
        ("Prolog=HERE/other.sh\n# Epilog=HERE/calls.sh\n", False),
        (f"HealthCheckProgram={CHECK}\n", True),
        (f"{ADDED}Prolog=/site\nProlog={CHECK}\n", True),
        ("Epilog=HERE/*.sh\n", True),
    ],
)
def test_removal_is_refused_while_the_sites_slurm_conf_runs_the_node_check(tmp_path, text, refused):
    (tmp_path / "calls.sh").write_text("gpuops-node-check || exit 1\n")
    (tmp_path / "other.sh").write_text("true\n")
    path = tmp_path / "slurm.conf"
    path.write_text(text.replace("HERE", str(tmp_path)))
    no_slurm = converge.Scontrol(str(tmp_path / "scontrol"))
    if refused:
        with pytest.raises(InputError, match="Slurm still runs"):
            converge._refuse_if_called(no_slurm, str(path))
    else:
        converge._refuse_if_called(no_slurm, str(path))


def test_a_user_cannot_be_both_granted_and_denied_gpu_access():
    given = {"rocm_users": "alice, bob", "gpu_access_revoke": "bob"}
    with pytest.raises(InputError, match="gpu_access_revoke names bob, whom the role would also give access"):
        load(["gpu_access"], given, lambda value: value)
    assert load(["gpu_access"], {**given, "gpu_access_state": "absent"}, lambda value: value)["gpu_access_revoke"] == [
        "bob"
    ]


@pytest.mark.parametrize(("name", "words"), [("root", "can open every device"), ("nobody-at-all", "does not know")])
def test_a_revocation_that_cannot_work_is_refused(name, words):
    done = Changes(True)
    with pytest.raises(InputError, match=words):
        access.converge(done, [], ["render"], [name], "present")
    assert done.actions == []


def test_an_acl_update_keeps_other_entries_and_an_empty_acl_is_removed(tmp_path):
    path = tmp_path / "device"
    path.touch()
    path.chmod(0o660)
    acl.update(path, {7: acl.READ_WRITE})
    acl.update(path, {5: acl.NOTHING})
    assert acl.users(path) == {5: acl.NOTHING, 7: acl.READ_WRITE}
    acl.update(path, {5: None, 7: None})
    assert ("system.posix_acl_access" in os.listxattr(path), path.stat().st_mode & 0o777) == (False, 0o660)
