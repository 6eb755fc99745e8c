"""The atomic writer on real files, versioned JSON, polling, and the order of versions."""

import errno
import itertools
import os
import stat
import struct
import time
from pathlib import Path
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import files, process, versions
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import dkms
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.text import decode
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

ACL = "system.posix_acl_access"
NO_ID = 0xFFFFFFFF


def acl_with_reader(uid):
    """The ACL u::rw,u:UID:r,g::-,m::r,o::- as the kernel stores it."""
    entries = [(1, 6, NO_ID), (2, 4, uid), (4, 0, NO_ID), (16, 4, NO_ID), (32, 0, NO_ID)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"{name} cannot be set here: {error.strerror}")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "file").write_text("old")
    return tmp_path / "file"


def test_a_write_keeps_the_mode_and_a_reader_keeps_the_old_content(old):
    old.chmod(0o640)
    with open(old) as reader:
        files.write(old, "new")
        assert (reader.read(), old.read_text(), mode(old)) == ("old", "new", 0o640)
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a file's owner")
def test_a_write_keeps_the_owner(old):
    os.chown(old, 1234, 5678)
    old.chmod(0o2750)
    files.write(old, b"new")
    assert (old.stat().st_uid, old.stat().st_gid, mode(old)) == (1234, 5678, 0o2750)


@pytest.mark.parametrize(
    ("name", "value"),
    [(ACL, acl_with_reader(1234)), ("security.selinux", b"system_u:object_r:etc_t:s0\0"), ("user.note", b"kept")],
    ids=["acl", "selinux", "user"],
)
def test_a_write_keeps_extended_attributes(old, name, value):
    set_attribute(old, name, value)
    before = mode(old)
    files.write(old, "new")
    assert (os.getxattr(old, name), mode(old), old.read_text()) == (value, before, "new")


def test_a_write_adds_no_acl_from_the_folder(old):
    set_attribute(old.parent, "system.posix_acl_default", acl_with_reader(1234))
    files.write(old, "new")
    files.write(old.with_name("other"), "new")
    assert ACL not in os.listxattr(old)
    assert ACL in os.listxattr(old.with_name("other"))


def test_a_write_follows_a_link_and_write_new_does_not(old):
    link = old.with_name("link")
    link.symlink_to(old)
    files.write(link, "new")
    assert (link.is_symlink(), old.read_text()) == (True, "new")
    files.write_new(link, "secret", 0o600)
    assert (link.is_symlink(), link.read_text(), mode(link), old.read_text()) == (False, "secret", 0o600, "new")


def test_a_write_does_not_replace_a_special_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        files.write(tmp_path / "link", "text")
    assert (tmp_path / "pipe").is_fifo()


def test_a_failed_write_leaves_the_old_file_alone(old, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        files.write(old, "new")
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_an_exclusive_write_leaves_an_existing_file_alone(old):
    with pytest.raises(FileExistsError):
        files.write_new(old, "new", 0o600, exclusive=True)
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_versioned_json_comes_back_as_written(tmp_path):
    path = tmp_path / "folder/file.json"
    assert files.read_json(path, dict, "") is None
    files.write(path, files.dump_json({"gpus": 8}))
    assert path.read_text() == '{\n "format": 1,\n "gpus": 8\n}\n'
    assert files.read_json(path, dict, "") == {"gpus": 8}


def test_a_newer_format_is_not_called_damaged():
    with pytest.raises(files.NewerFormatError, match=r"^x is from a newer .* format 2, .* Upgrade gpuops.rocm.$"):
        files.parse_json(b'{"format": 2}', lambda stored: stored["gpus"], "Delete it.", "x")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" ", "it is empty"),
        (b"[1]", 'it needs "format": 1'),
        (b'{"format": true}', 'it needs "format": 1'),
        (b'{"format": 1}', "it lacks 'gpus'"),
        (b'{"format": 1, "gpus": Infinity}', "infinity"),
        (b'{"format": 1, "gpus": 7, "gpus": 8}', "it gives gpus twice"),
        (b'{\n"format": 1,,', "line 2 is not JSON"),
        (b"{\n<<<<<<< HEAD\n", "merge conflict"),
        (b'"\xff"', "it is not JSON"),
    ],
)
def test_the_error_for_a_damaged_file_gives_the_cause_and_the_fix(data, cause):
    with pytest.raises(files.DamagedFileError, match=f"^x is damaged: .*{cause}.* Delete it.$"):
        files.parse_json(data, lambda stored: int(stored["gpus"]), "Delete it.", "x")


def test_polling_ends_with_the_first_good_result():
    assert process.poll(itertools.count().__next__, 60, 0, until=lambda count: count == 3) == 3


def test_polling_tries_once_with_a_zero_timeout_and_never_sleeps_past_the_deadline():
    assert process.poll(itertools.count().__next__, 0, 60) == 0
    started = time.monotonic()
    assert process.poll(itertools.count().__next__, 0.2, 60, until=lambda _count: False) == 1
    assert time.monotonic() - started < 30


@pytest.mark.parametrize(
    "ascending",
    [
        "4.18.0-553.el8_10 4.18.0-553.5.1.el8_10 4.18.0-553.16.1.el8_10",
        "4.18.0-553.el8_10.x86_64 4.18.0-553.5.1.el8_10.x86_64",
        "6.8.0-9-generic 6.8.0-51-generic 6.11.0-8-generic",
        "1.0~rc1 1.0 1.0^git1 1.0a 1.0.1",
        "6.4-120 6.4.1-5 1:6.3-1",
    ],
)
def test_versions_sort_as_rpm_sorts_them(ascending):
    assert all(versions.order(old) < versions.order(new) for old, new in itertools.pairwise(ascending.split()))


@pytest.mark.parametrize("text", ["a\xa0b\n", "a\r\n", "\ufeffa", "\x1b[0m", "a\u200b", ""])
def test_a_write_compares_bytes_so_unusual_text_is_idempotent(tmp_path, text):
    assert [Changes(False).write(tmp_path / "file", text) for _run in range(2)] == [True, False]
    assert Changes(True).write(tmp_path / "file", decode(text)) == bool(text)


KERNELS = ["4.18.0-553.el8_10.x86_64", "4.18.0-553.5.1.el8_10.x86_64"]


def test_the_newest_kernel_is_the_one_that_rpm_calls_newest():
    with mock.patch.object(dkms.Path, "glob", lambda *_: [Path(f"/boot/vmlinuz-{name}") for name in KERNELS]):
        assert dkms.kernels(KERNELS[0])[-1] == "4.18.0-553.5.1.el8_10.x86_64"
