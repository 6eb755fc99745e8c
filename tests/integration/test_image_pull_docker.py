"""image_pull with Debian's docker client, a stand-in for its daemon, and a real registry."""

import json
import os
import signal
import socketserver
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images import store
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images.access import Access
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images.reference import Reference
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.kinds import docker as docker_kind
from ansible_collections.gpuops.rocm.plugins.module_utils._system import background

from tests.lab.registry import Registry
from tests.support import registries
from tests.support.ansible import module
from tests.support.docker_stand_in import Daemon, client_folder
from tests.support.processes import signal_marked, wait_for
from tests.support.rccl import write_files


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with registries.Registries(tmp_path_factory.mktemp("registries")) as started:
        started.port = started.open()
        started.digest = Registry(started.port).push("team/app:1", {"/a": "1"}, tree=False)
        yield started


@pytest.fixture
def docker(servers, tmp_path):
    with tempfile.TemporaryDirectory() as short:  # a socket's path may have only 107 bytes
        daemon, address = Daemon(tmp_path), f"{short}/docker.sock"
        env = {"PATH": client_folder(), "DOCKER_HOST": f"unix://{address}", "DOCKER_CONFIG": str(tmp_path)}

        def call(port=servers.port, digest=servers.digest, size=100, **arguments):
            name = f"127.0.0.1:{port}/team/app"
            images = [{"name": f"{name}:1", "pinned": f"{name}@{digest}", "download_bytes": size}]
            return module("image_pull", env, **{"images": images, "keep_free": "0", **arguments})

        with registries.serving(socketserver.ThreadingUnixStreamServer(address, registries.Handler), daemon):
            yield SimpleNamespace(pull=call, daemon=daemon, env=env)


def test_it_pulls_by_digest_tags_and_then_changes_nothing(servers, docker):
    name = f"127.0.0.1:{servers.port}/team/app"
    assert (docker.pull(_ansible_check_mode=True)["pulled"], docker.daemon.names) == ([f"{name}:1"], {})
    assert docker.pull()["engine"] == "docker"
    assert docker.daemon.names[f"{name}:1"] == docker.daemon.names[f"{name}@{servers.digest}"]
    assert not docker.pull()["changed"]
    docker.daemon.names[f"{name}:1"] = "sha256:other"
    assert docker.pull(size=2**60)["changed"]  # only the tag is set, which takes no room
    assert len(set(docker.daemon.names.values())) == 1


def test_a_login_reaches_the_daemon_and_the_users_config_is_unchanged(servers, docker, tmp_path):
    port, own = servers.basic(), '{"auths": {}}'
    write_files(tmp_path, {"config.json": own})
    assert "container_images_logins" in docker.pull(port)["msg"]
    assert docker.pull(port, logins=[registries.login(port)])["changed"]
    assert (tmp_path / "config.json").read_text() == own


def test_a_login_does_not_lose_the_users_context(docker, tmp_path, monkeypatch):
    """Only the client is run, since a pull that lost the context would reach the machine's own daemon."""

    def client(*argv):
        return subprocess.run(argv, env=docker.env, check=True, capture_output=True, text=True).stdout

    host = docker.env.pop("DOCKER_HOST")
    client("docker", "context", "create", "own", "--docker", f"host={host}")
    client("docker", "context", "use", "own")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    how = Access({}, [], 0, {"registry.lan": registries.BASIC})
    (tmp_path / "private").mkdir()
    argv, _env = docker_kind.Docker("docker").pull_command(Reference("registry.lan", "app"), how, tmp_path / "private")
    assert host in client(*argv[:2], "context", "inspect")


def test_an_image_from_a_mirror_is_found_again(servers, docker):
    origin = registries.free_port()
    mirrors = {f"127.0.0.1:{origin}": f"127.0.0.1:{servers.port}"}
    assert [docker.pull(origin, mirrors=mirrors)["changed"] for _ in range(2)] == [True, False]
    assert f"127.0.0.1:{origin}/team/app:1" in docker.daemon.names


def test_a_transient_failure_is_retried_and_a_missing_digest_names_the_fix(servers, docker):
    answers = [(404, {}, b""), None, (503, {}, b"")]
    port = servers.front(servers.port, lambda _path: answers.pop())
    assert docker.pull(port)["changed"]
    assert "container_images_update" in docker.pull(port, digest="sha256:" + "0" * 64)["msg"]


def test_too_little_disk_space_is_refused_before_the_pull(docker, tmp_path):
    for arguments in ({"size": store.free_bytes(str(tmp_path)) // 2}, {"keep_free": "9000T"}):
        assert docker.pull(**arguments)["msg"].startswith(f"{tmp_path} has ")
    assert docker.daemon.names == {}


def test_an_image_for_another_processor_is_refused(docker):
    docker.daemon.architecture = "s390x"
    assert "is built for s390x" in docker.pull()["msg"]


def test_with_no_engine_only_check_mode_succeeds(docker):
    docker.env["PATH"] = "/nonexistent"
    assert docker.pull(_ansible_check_mode=True)["changed"]
    assert "-t container_engine" in docker.pull()["msg"]


@pytest.mark.parametrize("fate", ["forgotten", "killed"])
def test_an_abandoned_pull_leaves_no_client_and_no_login(servers, docker, fate):
    release, asked, name = threading.Event(), threading.Event(), os.urandom(8).hex()
    port = servers.front(servers.port, lambda _path: asked.set() or (release.wait(60) and None))
    docker.pull(port, job=name, progress_interval=1, logins=[registries.login(port)])
    assert asked.wait(30)
    (client,) = [path.parent for path in Path("/proc").glob("[0-9]*/cmdline") if name.encode() in _read(path)]
    assert registries.BASIC.encode() not in _read(client / "cmdline") + _read(client / "environ")
    assert background._folder(name).stat().st_mode & 0o777 == 0o700
    if fate == "forgotten":
        os.utime(background._folder(name) / "alive", (0, 0))
    else:
        worker = int(_read(client / "stat").split()[3])
        signal_marked(worker, signal.SIGTERM, docker.env["DOCKER_HOST"])
    wait_for(lambda: not background._folder(name).exists(), 30)
    assert (background._folder(name).exists(), client.exists()) == (False, False)
    assert "was ended" in docker.pull(images=[], job=name)["msg"]
    release.set()


def _read(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


def test_free_space_is_measured_at_containerds_configured_root(tmp_path, monkeypatch):
    config = (
        write_files(tmp_path, {"config.toml": 'root = "/data/containerd"\n[plugins]\nroot = "/x"\n'}) / "config.toml"
    )
    assert docker_kind._containerd_root(str(config)) == "/data/containerd"
    monkeypatch.setattr(docker_kind, "_containerd_root", lambda: "/data/containerd")
    info = {"DockerRootDir": "/var/lib/docker", "DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]}
    program = write_files(tmp_path, {"docker": f"#!/bin/sh\necho '{json.dumps(info)}'\n"}) / "docker"
    assert docker_kind.Docker(str(program)).answer().folders() == ("/data/containerd", None)
