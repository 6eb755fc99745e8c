"""Image names, the lock file and the variables of container_images."""

import json
import multiprocessing

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.files import MAX_JSON_BYTES
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images import reference
from ansible_collections.gpuops.rocm.plugins.plugin_utils._images import lock
from ansible_collections.gpuops.rocm.plugins.plugin_utils._images.lock import Session
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load
from hypothesis import given
from hypothesis import strategies as st

A, B = "sha256:" + "a" * 64, "sha256:" + "b" * 64
# As the first release writes it. Every later release must read this.
FORMAT_1 = f"""\
{{
  "format": 1,
  "images": {{
    "docker.io/rocm/pytorch:latest": {{
      "digest": "{A}",
      "download_bytes": 1000
    }}
  }}
}}
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lock.json"


def settings(path, *images, roles=("container_images",), **variables):
    return load(roles, {"rocm_images": list(images), "container_images_lock": str(path), **variables}, lambda it: it)


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("ubuntu", "docker.io/library/ubuntu:latest"),
        (" rocm/primus:v26.4\r", "docker.io/rocm/primus:v26.4"),
        ("index.docker.io/rocm/vllm:ROCm7_x-1", "docker.io/rocm/vllm:ROCm7_x-1"),
        ("Registry.lan:5000/a/b__c/d--e", "registry.lan:5000/a/b__c/d--e:latest"),
        ("localhost/mine:1", "localhost/mine:1"),
        ("[::1]:5000/a:1", "[::1]:5000/a:1"),
        (f"rocm/primus:v26.4@{A}", f"docker.io/rocm/primus@{A}"),
    ],
)
def test_an_image_name_is_expanded_to_its_full_form(name, full):
    assert str(reference.parse(name)) == full


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("ROCm/PyTorch:7", "lower case"),
        ("https://docker.io/rocm/pytorch:7", "scheme"),
        ("rocm/pytorch:", "give a tag"),
        ("rocm/pytorch:7 rocm/vllm:7", "lower case"),
        ("rocm/pytorch@sha256:abc", "64 digits"),
        ("me:secret@registry.lan/a:1", "container_images_logins"),
        ("--quiet", "such as"),
        ("", "such as"),
        ("a" * 10**5 + "!", "such as"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_name_is_refused_with_its_fix(path, name, fix):
    with pytest.raises(InputError, match=f"rocm_images has .*{fix}") as error:
        settings(path, name)
    assert "secret" not in str(error.value)


@given(st.one_of(st.text("ab1./:@_-A ", max_size=20), st.text()))
def test_a_name_is_refused_or_has_one_full_form(name):
    try:
        full = str(reference.parse(name))
    except InputError:
        return
    assert str(reference.parse(full)) == full
    assert full.isascii() and " " not in full and not full.startswith("-")


@pytest.mark.parametrize("name", ["rocm/pytorch", "rocm/pytorch:latest"])
def test_latest_is_refused_unless_it_is_locked(path, name):
    with pytest.raises(InputError, match=f"container_images_update={name}"):
        settings(path, name)
    for update in ("docker.io/rocm/pytorch", "all", True):
        assert settings(path, name, container_images_update=update)["__pinned_images"][0]["pinned"] is None
    path.write_text(FORMAT_1)
    assert settings(path, name)["__pinned_images"][0]["pinned"] == f"docker.io/rocm/pytorch@{A}"


def test_mirrors_give_candidates_in_any_spelling(path):
    mirrors = {"https://index.docker.io/v1/": "https://cache.lan:5000/hub/, second.lan"}
    (entry,) = settings(path, f"ubuntu@{A}", container_images_mirrors=mirrors)["__pinned_images"]
    hosts = ("docker.io", "cache.lan:5000/hub", "second.lan")
    assert entry["candidates"] == [f"{host}/library/ubuntu@{A}" for host in hosts]


def test_the_image_for_rccl_tests_gets_its_pin(path):
    path.write_text(FORMAT_1)
    found = settings(
        path, "rocm/pytorch", roles=["container_images", "rccl_tests"], rccl_tests_image="rocm/pytorch:latest"
    )
    assert found["__rccl_tests_images"] == [f"docker.io/rocm/pytorch@{A}"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("container_images_parallel", 0),
        ("container_images_keep_free", "plenty"),
        ("container_images_mirrors", {"docker.io": "cache"}),
        ("container_images_mirrors", {"docker.io": "https://me:secret@cache.lan"}),
        ("container_images_mirrors", {"docker.io/rocm": "cache.lan"}),
        ("container_images_update", "Rocm/X"),
        ("container_images_logins", [{"registry": "docker.io", "password": "secret"}]),
        ("container_images_logins", [{"registry": "docker.io", "username": "", "password": "secret"}]),
    ],
)
def test_a_bad_variable_is_named_and_shows_no_secret(path, name, value):
    with pytest.raises(InputError, match=name) as error:
        settings(path, "a/b:1", **{name: value})
    assert "secret@" not in str(error.value) and "'secret'" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_lock_file_is_read_in_any_encoding(path, encoding):
    path.write_bytes(FORMAT_1.replace("\n", "\r\n").encode(encoding))
    assert lock.read(path) == {"docker.io/rocm/pytorch:latest": {"digest": A, "download_bytes": 1000}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (FORMAT_1[:90], "line 5 is not JSON"),
        (f"<<<<<<< HEAD\n{FORMAT_1}", "merge conflict"),
        ("[]", '"format": 1'),
        ("[" * 10**5, "not JSON"),
        pytest.param(" " * (MAX_JSON_BYTES + 1), "larger than", id="large"),
        (FORMAT_1.replace("aaaa", "aaa", 1), "64 digits"),
        (FORMAT_1.replace("1000", '"big"'), "whole number"),
        (FORMAT_1.replace("rocm/", "ROCm/"), "not an image name"),
        (FORMAT_1.replace('"images": {', f'"images": {{"rocm/pytorch": {{"digest": "{B}"}},'), "twice"),
        (FORMAT_1.replace('"format": 1', '"format": 2'), "Upgrade gpuops.rocm"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_lock_stops_the_run_and_is_kept(path, text, cause):
    path.write_text(text)
    with pytest.raises(InputError, match=f"container_images_lock.*{cause}"):
        settings(path, "rocm/primus:v26.4")
    with pytest.raises(InputError):
        lock.record(path, "docker.io/rocm/primus:v26.4", {"digest": B}, replace=False)
    assert path.read_text() == text


def test_the_first_recorded_digest_stays_unless_replace_is_set(path):
    name = "docker.io/rocm/pytorch:latest"
    lock.record(path, name, {"digest": A, "download_bytes": 1000}, replace=False)
    assert lock.record(path, name, {"digest": B}, replace=False)["digest"] == A
    assert path.read_text() == FORMAT_1
    assert lock.record(path, name, {"digest": B}, replace=True) == lock.read(path)[name] == {"digest": B}


def test_a_write_keeps_the_symlink_the_mode_and_unknown_keys(path, tmp_path):
    path.write_text(FORMAT_1.replace('"format"', '"note": "ours", "format"'))
    path.chmod(0o664)
    (tmp_path / "link").symlink_to(path)
    lock.record(tmp_path / "link", "docker.io/a/b:1", {"digest": B}, replace=False)
    assert (len(lock.read(path)), json.loads(path.read_text())["note"]) == (2, "ours")
    assert (path.stat().st_mode & 0o777, sorted(each.name for each in tmp_path.iterdir())) == (
        0o664,
        ["link", path.name],
    )


def test_a_failed_write_loses_nothing(path, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    path.write_text(FORMAT_1)
    monkeypatch.setattr(lock.os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        lock.record(path, "docker.io/a/b:1", {"digest": B}, replace=False)
    assert [each.read_text() for each in path.parent.iterdir()] == [FORMAT_1]


def _pin_as_a_run(path, number):
    scratch = path.parent / f"run{number}"
    scratch.mkdir()
    session, entry = Session(scratch, path, write=True), {"digest": f"sha256:{number:064x}"}
    session.pin(reference.parse(f"own/image:{number}"), False, lambda _image: entry)
    return session.pin(reference.parse("shared/image:1"), False, lambda _image: entry)[0]["digest"]


def test_concurrent_runs_lose_no_entry_and_agree_on_the_digest(path):
    with multiprocessing.get_context("fork").Pool(6) as pool:
        digests = pool.starmap(_pin_as_a_run, [(path, number) for number in range(12)])
    assert set(digests) == {lock.read(path)["docker.io/shared/image:1"]["digest"]}
    assert len(lock.read(path)) == 13
