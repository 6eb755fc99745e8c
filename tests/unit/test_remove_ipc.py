"""logind's RemoveIPC: the setting as logind would read it, the role's drop-in, and a job's error."""

import os
import subprocess
import sys
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.reader import Reader
from ansible_collections.gpuops.rocm.plugins.module_utils._system import logind, systemd
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes, SetupError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.explain import explain

from tests.sim import write_node
from tests.support.nodes import check

YES, NO = "[Login]\nRemoveIPC=yes\n", "[Login]\nRemoveIPC=no\n"
MAIN, PACKAGED = "etc/systemd/logind.conf", "usr/lib/systemd/logind.conf"
OURS = str(logind.KEEP_IPC)[1:]
SYSTEMCTL = """#!/bin/sh
cd "${0%/*}"
[ "$1" = show ] && exec printf 'Id=systemd-logind.service\\nLoadState=loaded\\nActiveState=%s\\n' "$(cat state)"
[ ! -e broken ] && echo "$@" >> calls
"""
LOSES_A_SEMAPHORE = """
import multiprocessing, os
context = multiprocessing.get_context("spawn")
lock = context.Lock()
os.unlink("/dev/shm/sem." + lock._semlock.name[1:])
worker = context.Process(target=print, args=(lock,))
worker.start()
worker.join()
"""


@pytest.fixture
def root(tmp_path):
    return write_node(tmp_path / "node", "mi300x_single", ["slurmd_running", "logind_running"])


def findings(root, texts=()):
    for path, text in dict(texts).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return check(root, checks=["host.ipc"])["findings"]


@pytest.mark.parametrize(
    ("texts", "status"),
    [
        ({}, "warn"),
        ({MAIN: "[Login]\n#RemoveIPC=yes\n"}, "warn"),
        ({MAIN: "[Login]\n#RemoveIPC=no\n"}, "pass"),
        ({PACKAGED: "[Login]\n#RemoveIPC=no\n", MAIN: "[Login]\n"}, "pass"),
        ({PACKAGED: "[Login]\n#RemoveIPC=yes\n", MAIN: "[Login]\n#RemoveIPC=no\n"}, "warn"),
        ({MAIN: "[Login]\n#RemoveIPC=no\nRemoveIPC=1\n"}, "warn"),
        ({MAIN: "[Login]\r\n RemoveIPC = Off \r\nRemoveIPC=maybe\r\n"}, "pass"),
        ({MAIN: "RemoveIPC=no\n[Manager]\nRemoveIPC=no\n"}, "warn"),
        ({PACKAGED: NO}, "pass"),
        ({PACKAGED: NO, MAIN: ""}, "warn"),
        ({MAIN: YES, f"{PACKAGED}.d/10.conf": NO}, "pass"),
        ({f"{MAIN}.d/10.conf": "", f"{PACKAGED}.d/10.conf": NO}, "warn"),
        ({f"{MAIN}.d/10.conf": NO, f"{PACKAGED}.d/9.conf": YES}, "warn"),
        ({f"{MAIN}.d/10.conf.bak": NO, f"{MAIN}.d/.10.conf": NO}, "warn"),
        ({f"{MAIN}.d/99-site.conf": YES, OURS: NO}, "pass"),
    ],
)
def test_the_files_are_read_as_logind_reads_them(root, texts, status):
    assert [finding["status"] for finding in findings(root, texts)] == [status]


@pytest.mark.parametrize(("name", "in_the_way"), [("99-site.conf", False), ("zz-site.conf", True)])
def test_the_fix_names_a_file_that_would_overrule_the_role(root, name, in_the_way):
    (finding,) = findings(root, {f"{MAIN}.d/{name}": YES})
    assert (finding["role"], name in finding["summary"], name in finding["fix"]) == ("slurm_gpu", True, in_the_way)


def test_an_unreadable_logind_conf_gives_no_finding(root):
    def text(self, path, real=Reader.text):
        if path == MAIN:
            raise PermissionError(13, path)
        return real(self, path)

    with mock.patch.object(Reader, "text", text):
        assert findings(root, {MAIN: NO}) == []


@pytest.fixture
def keep(root, tmp_path, monkeypatch):
    """Run the role's step on the tree, and return whether it changed something, and how often it signalled logind."""
    (tmp_path / "systemctl").write_text(SYSTEMCTL)
    (tmp_path / "systemctl").chmod(0o755)
    (tmp_path / "state").write_text("active")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(systemd, "running", lambda: True)
    monkeypatch.setattr(logind, "KEEP_IPC", root / OURS)
    monkeypatch.setattr(logind, "REREAD_DUE", tmp_path / "due")

    def run(wanted=True, check_mode=False):
        (tmp_path / "calls").write_text("")
        logind.keep_ipc(changes := Changes(check_mode), wanted)
        calls = (tmp_path / "calls").read_text().splitlines()
        assert set(calls) <= {"kill --signal=HUP systemd-logind.service"}
        return bool(changes.actions), len(calls)

    return run


def test_the_role_fixes_the_warning_once_and_can_undo_it(root, keep):
    assert (keep(check_mode=True), findings(root)[0]["status"]) == ((True, 0), "warn")
    assert (keep(), keep(), findings(root)[0]["status"]) == ((True, 1), (False, 0), "pass")
    assert (keep(False), keep(False), findings(root)[0]["status"]) == ((True, 1), (False, 0), "warn")


def test_a_logind_that_does_not_run_gets_no_signal(keep, tmp_path):
    (tmp_path / "state").write_text("inactive")
    assert (keep(), keep()) == ((True, 0), (False, 0))


def test_a_signal_that_failed_is_sent_by_the_next_run(keep, tmp_path):
    (tmp_path / "broken").touch()
    with pytest.raises(SetupError, match="systemctl kill"):
        keep()
    (tmp_path / "broken").unlink()
    assert (keep(), keep()) == ((True, 1), (False, 0))


def test_pythons_own_error_for_a_deleted_semaphore_is_explained():
    done = subprocess.run([sys.executable, "-c", LOSES_A_SEMAPHORE], capture_output=True, text=True, timeout=60)
    assert [each["id"] for each in explain(done.stderr)] == ["ipc_removed"], done.stderr
