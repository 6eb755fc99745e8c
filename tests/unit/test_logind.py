"""Nothing is detached where systemd-logind would kill it at logout."""

import os
import pwd
import subprocess

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import steps
from ansible_collections.gpuops.rocm.plugins.module_utils._system import background, logind
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training import control, survey

from tests.support.processes import wait_for
from tests.support.train_plans import settings

# It answers one question, in the form that busctl(1) shows, and refuses any other.
BUSCTL = """#!/bin/sh
[ "$1 $2 $3 $4" = "get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager" ] ||
    exit 1
shift 4
for name; do cat "${0%/*}/$name" || exit 1; done
"""
SESSION = "0::/user.slice/user-{uid}.slice/session-7.scope\n"


@pytest.fixture
def login(tmp_path, monkeypatch):
    """Put this process in a user's login, on a node whose logind has these settings."""
    (tmp_path / "busctl").write_text(BUSCTL)
    (tmp_path / "busctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(logind, "CGROUP", tmp_path / "cgroup")

    def enter(user="daemon", kills=True, only=(), excluded=(), cgroup=SESSION):
        logind.CGROUP.write_text(cgroup.format(uid=pwd.getpwnam(user).pw_uid))
        (tmp_path / "KillUserProcesses").write_text(f"b {str(kills).lower()}\n")
        for name, users in (("KillOnlyUsers", only), ("KillExcludeUsers", excluded)):
            (tmp_path / name).write_text(" ".join(["as", str(len(users)), *(f'"{each}"' for each in users)]) + "\n")

    return enter


@pytest.mark.parametrize(
    ("given", "killed"),
    [
        ({}, True),
        ({"kills": False}, False),
        ({"user": "root"}, False),
        ({"user": "root", "excluded": ["ann"]}, True),
        ({"excluded": ["ann", "daemon"]}, False),
        ({"only": ["ann"]}, False),
        ({"kills": False, "only": ["daemon"]}, True),
        ({"only": ["daemon"], "excluded": ["daemon"]}, False),
        ({"cgroup": "2:cpu:/user.slice\n1:name=systemd:/user.slice/user-{uid}.slice/session-c1.scope\n"}, True),
        ({"cgroup": "0::/user.slice/user-{uid}.slice/user@{uid}.service/app.slice/run-u5.scope\n"}, False),
        ({"cgroup": "0::/system.slice/slurmstepd.scope/job_7/step_0/user/task_0\n"}, False),
    ],
)
def test_logind_settings_and_the_cgroup_decide_who_is_killed_at_logout(login, given, killed):
    login(**given)
    assert bool(logind.kills_at_logout()) is killed


def test_a_logind_that_does_not_answer_does_not_block_detaching(login, tmp_path):
    login()
    (tmp_path / "KillOnlyUsers").unlink()
    background.detach((tmp_path / "ran").touch)
    wait_for((tmp_path / "ran").exists, 30)


@pytest.mark.parametrize(("excluded", "names"), [((), "root daemon"), (["ann"], "daemon")])
def test_the_fix_works_as_printed(login, tmp_path, monkeypatch, excluded, names):
    login(excluded=excluded)
    monkeypatch.setattr(logind, "DROP_INS", str(tmp_path / "logind.conf.d"))
    with pytest.raises(InputError, match=r"Nothing was started: .* of daemon .*KillUserProcesses=yes") as refusal:
        background.detach(lambda: None)
    script = 'sudo() { "$@"; }; systemctl() { echo "$@"; }; ' + str(refusal.value).split("`")[1]
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True, timeout=30)
    assert (tmp_path / "logind.conf.d/zz-keep-daemon.conf").read_text() == f"[Login]\nKillExcludeUsers={names}\n"
    assert done.stdout.endswith("kill --signal=HUP systemd-logind\n")


def test_a_training_job_is_refused_before_anything_is_recorded(login, tmp_path):
    login()
    needs = {**settings(train_script="/work/run.py")["__train_needs"], "paths": {}, "python": None, "images": []}
    assert "KillUserProcesses" in survey.survey(needs, "a")["lack"]
    start = {"job": "j", "directory": str(tmp_path / "jobs"), "host": "a", "record": {"number": 1}}
    with pytest.raises(InputError, match="KillUserProcesses"):
        control.act({**start, "launch": {"argv": ["true"]}}, False)
    assert not (tmp_path / "jobs").exists()


def test_no_fabric_agent_is_started(login):
    login()
    answer = steps.run_step({"step": "start", "token": "t", "session": {"name": "a"}, "facts": None}, dict)
    assert "KillExcludeUsers=root daemon" in answer["trouble"]


def test_a_polled_job_runs_and_names_the_cause_if_it_is_killed(login):
    login()
    done, killed = os.urandom(8).hex(), os.urandom(8).hex()
    background.start(done, lambda _worker: {"changed": True})
    background.start(killed, lambda _worker: os._exit(0))
    assert background.wait(done, 30) == {"changed": True}
    assert "KillUserProcesses" in background.wait(killed, 30)["msg"]
