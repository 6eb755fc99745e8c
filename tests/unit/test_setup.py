"""The pure parts of node set-up. The lab has only Debian, so the other systems' commands and files are tested here."""

import base64
import configparser
import hashlib
import os

import pytest
import tomllib
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import data_root, docker, docker_repository, podman
from ansible_collections.gpuops.rocm.plugins.module_utils._system import changes, limits, repository
from ansible_collections.gpuops.rocm.plugins.module_utils._system.packages import System, install_command
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load
from hypothesis import given
from hypothesis import strategies as st

BASE = "https://download.docker.com/linux"
UNLIMITED = {"memlock": -1, "nofile": 1048576}


@pytest.mark.parametrize(
    ("os_release", "family", "line"),
    [
        ("ID=debian\nVERSION_CODENAME=trixie", "debian", f"URIs: {BASE}/debian\nSuites: trixie"),
        ("ID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble", "debian", f"URIs: {BASE}/ubuntu\nSuites: noble"),
        (
            'ID=linuxmint\nID_LIKE="ubuntu debian"\nVERSION_CODENAME=wilma\nUBUNTU_CODENAME=noble',
            "debian",
            "ubuntu\nSuites: noble",
        ),
        ('ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.6"', "rhel", f"baseurl={BASE}/rhel/9/$basearch/stable"),
        (
            'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="10.0"',
            "rhel",
            f"baseurl={BASE}/centos/10/$basearch/stable",
        ),
        ('ID="sles"\nID_LIKE="suse"\nVERSION_ID="15.6"', "suse", None),
        ('ID="amzn"\nID_LIKE="fedora"\nVERSION_ID="2023"', "rhel", None),
    ],
)
def test_each_system_gets_its_own_repository(os_release, family, line):
    system = System.parse(os_release)
    assert system.family == family
    if line is None:
        assert docker_repository.folder(system) is None
    else:
        repository = docker_repository.describe(system, BASE + "/")
        assert line in repository.text
        assert repository.key_path in repository.text


def test_an_unknown_system_is_named():
    with pytest.raises(InputError, match="this is arch"):
        _ = System.parse("ID=arch").family


@pytest.mark.parametrize(
    ("family", "flag"), [("debian", "--no-remove"), ("rhel", "--allowerasing"), ("suse", "--force-resolution")]
)
def test_packages_are_removed_only_on_request(family, flag):
    assert (flag in install_command(family, ["podman"], False)) == (family == "debian")
    assert (flag in install_command(family, ["podman"], True)) == (family != "debian")


def armour(data):
    text = base64.encodebytes(data).decode()
    return f"-----BEGIN PGP PUBLIC KEY BLOCK-----\nComment: x\n\n{text}=AAAA\n-----END PGP PUBLIC KEY BLOCK-----\n"


@pytest.mark.parametrize("header", [b"\x99\x01\x00", b"\xc6\xc0\x40", b"\xc6\xff\x00\x00\x01\x00"])
def test_a_second_pgp_key_cannot_hide_behind_the_right_one(header):
    key, subkey, other = header + b"\x04" * 256, b"\xb8\x01\x04", b"\x98\x02\x04\x05"
    right = hashlib.sha1(b"\x99\x01\x00" + b"\x04" * 256).hexdigest().upper()
    assert repository.first_block(armour(key + subkey) + armour(other)) == (armour(key + subkey), [right])
    assert len(repository.first_block(armour(key + other))[1]) == 2


@pytest.mark.parametrize("text", ["<html>Sign in</html>", armour(b"\x99\x01\x00\x04"), armour(b"\x01\x02\x03")])
def test_text_that_is_not_a_pgp_key_is_refused(text):
    with pytest.raises(ValueError, match="key"):
        repository.first_block(text)


KEYS = st.sampled_from("abc")
SETTINGS = st.dictionaries(KEYS, st.recursive(st.integers(0, 3) | st.lists(KEYS), lambda v: st.dictionaries(KEYS, v)))


@given(SETTINGS, SETTINGS)
def test_a_merge_keeps_the_owners_keys_and_is_idempotent(old, new):
    merged = docker.merge(old, new)
    assert docker.merge(merged, new) == merged
    assert all(merged[key] == value for key, value in old.items() if key not in new)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("text", "expected"), [('{\r\n"debug": true}\r\n', {"debug": True}), ("\n", {})])
def test_daemon_json_is_read_however_it_was_saved(tmp_path, monkeypatch, encoding, text, expected):
    monkeypatch.setattr(docker, "DAEMON_JSON", tmp_path / "daemon.json")
    docker.DAEMON_JSON.write_bytes(text.encode(encoding))
    assert docker.settings() == expected


@pytest.mark.parametrize(
    ("version", "existing", "has_images", "classic", "warned"),
    [
        ((28, 5), "{}", False, False, False),
        ((29, 0), "{}", False, True, False),
        ((29, 0), "{}", True, False, True),
        ((28, 5), '{"features": {"containerd-snapshotter": true}}', False, False, True),
    ],
)
def test_the_data_root_holds_docker_29s_images_too(
    tmp_path, monkeypatch, version, existing, has_images, classic, warned
):
    monkeypatch.setattr(docker, "DAEMON_JSON", tmp_path / "daemon.json")
    monkeypatch.setattr(data_root, "CONTAINERD", tmp_path)
    docker.DAEMON_JSON.write_text(existing)
    if has_images:
        (tmp_path / "io.containerd.content.v1.content/blobs/sha256/ab").mkdir(parents=True)
    made = changes.Changes(False)
    settings = data_root.docker_settings(made, "/data/docker", version)
    assert settings == {
        "data-root": "/data/docker",
        **({"features": {"containerd-snapshotter": False}} if classic else {}),
    }
    assert bool(made.warnings) == warned


@pytest.mark.parametrize(
    "text",
    [
        "[storage]\n# graphroot = \"/a\"\n  graphroot='/b' # note\n",
        '[storage]\ndriver = "overlay"\n',
        "[storage.options]\n",
    ],
)
def test_the_graphroot_is_set_in_place(text):
    changed = podman.with_storage_path(text, "graphroot", "/data/c")
    assert tomllib.loads(changed)["storage"] == {**tomllib.loads(text)["storage"], "graphroot": "/data/c"}
    assert podman.storage_path(changed, "graphroot") == "/data/c"


def test_podman_gets_only_those_limits_raised_that_it_would_not_inherit():
    earlier = [
        'default_ulimits = ["core=1:1"]',
        'default_ulimits = [\n "nproc=9:9", # "x=1"\n "nofile=1:1",\n]',
        "#default_ulimits = []",
    ]
    found = tomllib.loads(podman.limits_conf(earlier, UNLIMITED))["containers"]["default_ulimits"]
    assert found == ["nproc=9:9", "nofile=1048576:1048576"]
    assert podman.limits_conf(earlier[:1], UNLIMITED) == ""


def test_unlimited_is_spelt_as_each_program_wants():
    assert {"* - memlock unlimited", "root - memlock unlimited"} < set(limits.pam_file(UNLIMITED).splitlines())
    unit = configparser.ConfigParser()
    unit.read_string(limits.unit_file(UNLIMITED) + limits.manager_file(UNLIMITED))
    assert dict(unit["Service"]) == {"limitmemlock": "infinity", "limitnofile": "1048576"}
    assert dict(unit["Manager"]) == {"defaultlimitmemlock": "infinity"}
    assert limits.parse("Max locked memory   unlimited   unlimited   bytes") == {"memlock": -1}
    assert [limits.below(*pair) for pair in ((1 << 60, -1), (-1, -1), (-1, 5), (4, 5))] == [True, False, False, True]


def test_a_write_follows_links_keeps_the_mode_and_survives_a_full_disk(tmp_path, monkeypatch):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    assert changes.Changes(False).write(link, "one")

    def full(_descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        changes.Changes(False).write(link, "two")
    assert (real.read_text(), real.stat().st_mode & 0o777, link.is_symlink()) == ("one", 0o600, True)
    assert len(list(tmp_path.iterdir())) == 2


def settings(**variables):
    return load(["gpu_access", "container_engine", "rdma"], variables, lambda value: value)


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("rdma_memlock", "Infinity", -1),
        ("rdma_memlock", "64 GB", 64 << 30),
        ("rdma_nofile", "65536", 65536),
        ("container_engine_docker_min_version", 20, "20"),
        ("container_engine_data_root", "/data//docker/", "/data/docker"),
        ("container_engine_docker_key_fingerprint", "ab12 " * 10, "AB12" * 10),
    ],
)
def test_variables_are_read_as_people_type_them(name, typed, meant):
    assert settings(**{name: typed})[name] == meant


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("rdma_memlock", "lots"),
        ("rdma_memlock", 8192),  # KiB, as ulimit prints it, would be read as bytes
        ("rdma_nofile", 0),
        ("rdma_services", ["../../passwd"]),
        ("rdma_packages", ["--purge"]),
        ("gpu_access_groups", ["render video"]),
        ("container_engine_docker_min_version", 20.1),
        ("container_engine_data_root", "data"),
        ("container_engine_data_root", "/data/.."),
        ("container_engine_docker_repository", "download.docker.com"),
        ("container_engine_docker_key_fingerprint", "0EBFCD88"),
        ("container_engine_docker_settings", {"data-root": "/data"}),
    ],
)
def test_a_bad_variable_is_named(name, typed):
    with pytest.raises(InputError, match=name):
        settings(**{name: typed})
