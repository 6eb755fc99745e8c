"""Resolving tags against a real registry."""

import json
import shutil

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images import access, client, reference, resolve
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images.client import ImageError

from tests.lab.registry import Registry
from tests.support import registries
from tests.support.ansible import module
from tests.support.rccl import write_files
from tests.support.registries import BASIC, PASSWORD, USER, login


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with registries.Registries(tmp_path_factory.mktemp("registries")) as started:
        started.port = started.open()
        started.digest = Registry(started.port).push("team/app:1", {"/a": "1"}, tree=False)
        Registry(started.port).push("public/app:1", {"/a": "1"}, tree=False)
        yield started


@pytest.fixture(autouse=True)
def fresh_user(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("DOCKER_CONFIG", "REGISTRY_AUTH_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(resolve, "pause_s", lambda _attempt: 0)


def lookup(port, name="team/app:1", host="127.0.0.1", architecture="amd64", **arguments):
    how = access.Access.of({"mirrors": {}, "insecure_registries": [], "retries": 2, "logins": [], **arguments})
    return resolve.resolve(reference.parse(f"{host}:{port}/{name}"), how, architecture)


def test_the_module_gives_the_registrys_digest(servers):
    port = servers.basic()
    result = module("image_digest", image=f"127.0.0.1:{port}/team/app:1", logins=[login(port)])
    assert (result["digest"], result["changed"]) == (servers.digest, False)
    assert 0 < result["download_bytes"] < 1000
    assert PASSWORD not in json.dumps(result)


def test_an_index_is_pinned_whole_and_sized_for_the_node(servers):
    large = Registry(servers.port).push("team/app:large", {"/a": " ".join(map(str, range(9999)))}, tree=False)
    index = registries.push_index(servers.port, "team/app:both", {"arm64": large, "amd64": servers.digest})
    assert lookup(servers.port, "team/app:both") == {**lookup(servers.port), "digest": index}
    assert lookup(servers.port, "team/app:both", architecture="arm64")["download_bytes"] > 10000
    with pytest.raises(ImageError, match="built for linux/arm64, linux/amd64, and the node is linux/ppc64le"):
        lookup(servers.port, "team/app:both", architecture="ppc64le")


@pytest.mark.parametrize("kind", ["basic", "bearer"])
def test_a_login_is_accepted_and_a_missing_or_wrong_one_is_reported(servers, kind):
    port = getattr(servers, kind)()
    assert lookup(port, logins=[login(port, f"{PASSWORD}\n")])["digest"] == servers.digest
    with pytest.raises(ImageError, match="wants a login"):
        lookup(port, logins=[login(port + 1)])
    with pytest.raises(ImageError, match="refused the login"):
        lookup(port, logins=[login(port, "wrong")])


def test_a_public_image_needs_only_an_anonymous_token(servers):
    assert lookup(servers.bearer(), "public/app:1")["digest"] == servers.digest


def test_the_users_own_login_is_used(servers, tmp_path, monkeypatch):
    port = servers.basic()
    write_files(tmp_path, {"containers/auth.json": json.dumps({"auths": {f"127.0.0.1:{port}": {"auth": BASIC}}})})
    assert lookup(port)["digest"] == servers.digest
    shutil.rmtree(tmp_path / "containers")
    helper = f"#!/bin/sh\necho '{json.dumps({'Username': USER, 'Secret': PASSWORD})}'\n"
    write_files(tmp_path, {".docker/config.json": '{"credsStore": "test"}', "docker-credential-test": helper})
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert lookup(port)["digest"] == servers.digest


def test_tls_is_verified_with_the_engines_ca_certificates(servers, tmp_path, monkeypatch):
    port = servers.open(servers.tls())
    monkeypatch.setattr(access.Access, "is_insecure", lambda self, host: host in self.insecure)  # as if it were remote
    with pytest.raises(ImageError, match="is not trusted"):
        lookup(port, host="localhost")
    with pytest.raises(ImageError, match="has no TLS"):
        lookup(servers.port)
    assert lookup(port, host="localhost", insecure_registries=[f"localhost:{port}"])["digest"] == servers.digest
    write_files(tmp_path, {f".config/containers/certs.d/localhost:{port}/ca.crt": servers.authority.read_text()})
    assert lookup(port, host="localhost")["digest"] == servers.digest


def test_a_tls_registrys_login_is_not_sent_in_the_clear(servers, tmp_path, monkeypatch):
    port = servers.bearer(**servers.tls())
    monkeypatch.setattr(access.Access, "is_insecure", lambda _self, _host: False)
    write_files(tmp_path, {f".config/containers/certs.d/localhost:{port}/ca.crt": servers.authority.read_text()})
    with pytest.raises(ImageError, match="not an HTTPS address"):
        lookup(port, host="localhost", logins=[{**login(port), "registry": f"localhost:{port}"}])


def test_a_mirror_is_asked_first_and_the_registry_after_it(servers):
    closed = registries.free_port()
    assert lookup(closed, "app:1", mirrors={f"127.0.0.1:{closed}": f"127.0.0.1:{servers.port}/team"}) == lookup(
        servers.port
    )
    assert lookup(servers.port, mirrors={f"127.0.0.1:{servers.port}": f"127.0.0.1:{closed}"}) == lookup(servers.port)


@pytest.mark.parametrize(
    ("answer", "words", "tries"),
    [
        ((503, {}, b""), "HTTP 503", 3),
        ((429, {}, b""), "rate-limiting our requests", 3),
        ((200, {"Content-Length": 99}, b"{"), "cut off", 3),
        ((404, {}, b""), "has no team/app:1", 1),
        ((200, {}, b"<html>Sign in</html>"), "not an OCI or Docker v2 manifest", 1),
        ((200, {}, b" " * (client.MAX_BYTES + 1)), "more than 4 MiB", 1),
    ],
)
def test_only_transient_failures_are_retried(servers, answer, words, tries):
    seen = []
    with pytest.raises(ImageError, match=words):
        lookup(servers.front(servers.port, lambda path: seen.append(path) or answer))
    assert len(seen) == tries


def test_a_retry_succeeds_after_transient_failures(servers):
    answers = [None, (502, {}, b""), (503, {}, b"")]
    assert lookup(servers.front(servers.port, lambda _path: answers.pop()))["digest"] == servers.digest


def test_content_must_match_its_digest(servers):
    port = servers.front(servers.port, lambda _path: (200, {}, b'{"layers": []}'))
    with pytest.raises(ImageError, match="content that does not match"):
        lookup(port, f"team/app@{servers.digest}")
