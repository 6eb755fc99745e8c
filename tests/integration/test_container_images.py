"""The role container_images: real SSH, real Podman and a real registry, on lab hosts."""

import itertools
import json
import threading
import time
from http.server import ThreadingHTTPServer

import pytest

from tests.lab import PODMAN, Lab, play
from tests.lab.registry import Registry
from tests.support import docker_stand_in, registries
from tests.support.ansible import ansible

LOCK = ".rocm-images.lock.json"
# Forwards a Docker socket, which only root may open, to a TCP port. It runs until the host stops.
DOCKER_SOCKET = """
import os, select, socket, socketserver, sys
class Join(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as far:
            while data := (end := select.select([self.request, far], [], [])[0][0]).recv(65536):
                (self.request if end is far else far).sendall(data)
os.umask(0o077)
server = socketserver.ThreadingUnixStreamServer("/var/run/docker.sock", Join)
os.fork() or server.serve_forever()
"""
_versions = itertools.count()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab() as lab, registries.Registries(tmp_path_factory.mktemp("registries")) as servers:
        for name in ("node01", "node02"):
            lab.add(name, profile=None, packages=PODMAN)
        lab.servers, lab.port = servers, servers.open()
        yield lab


def push(lab, name):
    return Registry(lab.port).push(name, {"/version": str(next(_versions))}, tree=False)


def proxy_address(lab, intercept=lambda _path: None, port=None):
    port = lab.servers.front(port or lab.port, intercept)
    lab.share(port)
    return f"127.0.0.1:{port}"


@pytest.fixture
def converge(lab, tmp_path):
    """The inventory is a folder. Ansible reads every file in it, and must not warn about the lock file."""
    (tmp_path / "inventory").mkdir()
    playbook = tmp_path / "images.yml"
    playbook.write_text(
        json.dumps([{"hosts": "all", "gather_facts": False, "roles": ["gpuops.rocm.container_images"]}])
    )

    def call(image, *flags, hosts=("node01",), env=None, **variables):
        settings = {"rocm_images": image, "container_images_keep_free": 0, **variables}
        lab.inventory(tmp_path / "inventory/hosts", [lab.hosts[name] for name in hosts], **settings)
        run = play.Run(ansible("ansible-playbook", playbook, "-i", tmp_path / "inventory", *flags, env=env))
        assert "WARNING" not in run.output, run
        return run

    call.lock = tmp_path / "inventory" / LOCK
    return call


def has_image(lab, name, image, user="ops"):
    return lab.hosts[name].run(f"podman image inspect {image}", user=user, check=False).returncode == 0


def test_all_nodes_get_one_digest_though_the_tag_moves_midway(lab, converge):
    first, lookups, pulling, concurrent = push(lab, "team/moves:1"), [], [], []

    def intercept(path):
        if path.endswith("/manifests/1"):
            lookups.append(path)
        elif "/manifests/" in path:  # a node has begun to pull
            pulling.append(path)
            push(lab, "team/moves:1")
            time.sleep(2)
            concurrent.append(len(pulling))
            pulling.pop()

    name, both = f"{proxy_address(lab, intercept)}/team/moves", ("node01", "node02")
    converge(f"{name}:1", hosts=both, container_images_parallel=1).passed()
    assert json.loads(converge.lock.read_text())["images"][f"{name}:1"]["digest"] == first
    assert [has_image(lab, host, f"{name}@{first}") for host in both] == [True, True]
    assert (len(lookups), concurrent) == (1, [1, 1])
    assert converge(f"{name}:1", hosts=both).passed().changed == {"node01": 0, "node02": 0}
    assert (len(lookups), len(concurrent)) == (1, 2)


def test_latest_is_locked_only_on_request_and_never_in_check_mode(lab, converge):
    name, old = f"{proxy_address(lab)}/team/floats", push(lab, "team/floats:latest")
    converge(name).refused("rocm_images", f"container_images_update={name}")
    checked = converge(name, "--check", "--diff", "-e", f"container_images_update={name}").passed()
    assert f"+{name}@{old}" in checked.output
    assert (converge.lock.exists(), has_image(lab, "node01", f"{name}@{old}")) == (False, False)
    converge.lock.write_text(json.dumps({"format": 1, "images": {name: {"digest": old}}}))
    new = push(lab, "team/floats:latest")
    converge(name, "--become", "-e", "container_images_update=all").passed()  # validate would run as root too
    assert new in converge.lock.read_text()
    assert new in lab.hosts["node01"].run(f"podman image inspect {name}:latest").stdout


def test_an_index_comes_through_a_mirror_with_a_login_that_stays_secret(lab, converge):
    images = {architecture: push(lab, "hub/team/app:part") for architecture in ("arm64", "amd64")}
    index = registries.push_index(lab.port, "hub/team/app:2", images)
    mirror = proxy_address(lab, port=lab.servers.bearer())
    lab.share(lab.servers.token_port)
    origin = proxy_address(lab, lambda _path: (404, {}, b""))
    lab.hosts["node01"].run("useradd --create-home bob")
    settings = {
        "container_images_mirrors": {origin: f"http://{mirror}/hub/"},
        "container_images_logins": [{**registries.login(0), "registry": mirror}],
        "container_images_podman_users": "bob",
    }
    run = converge(f"{origin}/team/app:2", "-vvv", "--diff", **settings).passed()
    assert has_image(lab, "node01", f"{origin}/team/app@{index}")
    lab.hosts["node01"].run(f"sudo -iu bob podman image inspect {origin}/team/app@{index}")
    assert "h0rse" not in run.output and registries.BASIC not in run.output
    search = f"grep -rlsF -D skip -e h0rse -e {registries.BASIC} /home /root /tmp /var/tmp /var/log /run /dev/shm"
    assert lab.hosts["node01"].run("sh", stdin=search, check=False).stdout == ""


def test_the_controller_resolves_what_a_node_cannot(lab, converge):
    """Only the test's proxy can resolve the registry's name, and only the controller uses that proxy."""
    digest, proxy = push(lab, "team/far:1"), f"http://{proxy_address(lab)}"
    env = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "none.test"}
    settings = {"container_images_insecure_registries": "registry.test", "container_images_retries": 0}
    run = converge("registry.test/team/far:1", "--check", env=env, **settings).passed()
    assert f"registry.test/team/far:1 {digest}" in run.output


def test_a_malformed_login_is_not_shown(converge):
    logins = [{"registry": "docker.io", "user": "ada", "password": registries.PASSWORD}]
    run = converge("127.0.0.1:1/a:1", "-vvv", container_images_logins=logins).refused("container_images_logins")
    assert "h0rse" not in run.output


def test_a_long_pull_shows_progress_and_ends_at_its_deadline(lab, tmp_path):
    digest, release = push(lab, "team/stalls:1"), threading.Event()
    name = f"{proxy_address(lab, lambda path: '/blobs/' in path and release.wait(120) and None)}/team/stalls@{digest}"
    arguments = {"images": [{"name": name}], "timeout": 5, "progress_interval": 2, "keep_free": "0"}
    inventory = lab.inventory(tmp_path / "hosts")
    run = play.Run(
        ansible("ansible", "-i", inventory, "node01", "-m", "gpuops.rocm.image_pull", "-a", json.dumps(arguments))
    )
    left = lab.hosts["node01"].run("pgrep -af '[p]odman pull'; ls /dev/shm | grep gpuops", check=False).stdout
    release.set()
    run.refused(f"pulling: [node01] {name} (0 MiB packed) from ", "took more than 5 s")
    assert left == ""


def test_podmans_download_folder_needs_room_too(lab, converge):
    host, name = lab.hosts["node02"], "127.0.0.1:1/team/large:1"
    host.run("mount -t tmpfs -o size=1m tmpfs /var/tmp")
    entry = {"digest": "sha256:" + "0" * 64, "download_bytes": 8 << 20}
    converge.lock.write_text(json.dumps({"format": 1, "images": {name: entry}}))
    run = converge(name, hosts=["node02"])
    host.run("umount /var/tmp")
    run.refused("Podman downloads into /var/tmp, which has 1 MiB free, and needs 8 MiB")


def test_root_pulls_when_the_user_cannot_open_the_docker_socket(lab, converge):
    host = lab.add("node03", profile=None, mounts={docker_stand_in.client_folder(): "/usr/local/bin"})
    name, digest = f"{proxy_address(lab)}/team/docker", push(lab, "team/docker:1")
    daemon = docker_stand_in.Daemon("/var/lib/docker")
    with registries.serving(ThreadingHTTPServer(("127.0.0.1", 0), registries.Handler), daemon) as server:
        lab.share(server.server_port)
        host.run(f"python3 - {server.server_port} >/dev/null 2>&1", stdin=DOCKER_SOCKET)
        assert "permission denied" in host.run("docker images", user="ops", check=False).stderr
        converge(f"{name}:1", hosts=["node03"]).passed()
    assert set(daemon.names) == {f"{name}@{digest}", f"{name}:1"}
