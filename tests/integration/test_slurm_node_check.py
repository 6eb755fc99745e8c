"""The packed check as a program, on simulated trees, and its metrics in the real node_exporter."""

import json
import subprocess
import sys
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import pack, process
from ansible_collections.gpuops.rocm.plugins.module_utils._base.files import mutex
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm.standalone import examine, install, main, settings
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

from tests.integration.test_report_consumers import scrape, series  # noqa: F401
from tests.sim import write_node
from tests.support.nodes import check, named

WAIVER = {"check": "pcie.link", "hosts": ["node0*"], "subject": None, "reason": "riser on order"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its history goes to the machine's /run, so the copy under test is given another place."""
    folder = tmp_path_factory.mktemp("check")
    sources = pack.sources(main)
    start = f"import {pack.packed_name(examine)} as e\ne.HISTORY = {str(folder / 'history')!r}\n"
    sources["__main__.py"] = start + sources["__main__.py"]
    (folder / "program").write_bytes(pack.archive(sources, compiled=True))

    def run(root, *flags, env=None, **given):
        given = {"host": "node01", "validate_skip": ["host.disk"], **given}
        (folder / "settings").write_text("\ufeff" + settings.dump(given).replace("\n", "\r\n"))
        argv = [sys.executable, "-IS", folder / "program", "--root", root, "--settings", folder / "settings", *flags]
        return subprocess.run(argv, capture_output=True, text=True, env=env or {}, timeout=120)

    return run


def test_it_finds_what_the_gate_finds(run, tmp_path):
    root = write_node(tmp_path, faults=["link_x8", "ras_uncorrectable", "numa_balancing", "log_timeout", "port_down"])
    done = run(root, "--json")
    assert (done.returncode, named(json.loads(done.stdout)["hosts"]["node01"])) == (1, named(check(root)))


@pytest.mark.parametrize(
    ("fault", "given", "status"),
    [
        ("link_x8", {"validate_waivers": [{**WAIVER, "until": "2999-01-01"}]}, 0),
        ("link_x8", {"validate_waivers": [{**WAIVER, "until": "2020-01-01"}]}, 1),
        ("numa_balancing", {"validate_strict": True}, 1),
        ("memlock_login", {}, 0),  # the limit of a timer or a pod does not apply to jobs
        ("memlock_slurmd", {}, 1),
        ("gpu_busy", {}, 0),  # without Slurm, a busy GPU is normal
        ("gpu_off_bus", {"gpus": 8}, 1),
    ],
)
def test_the_exit_status_is_the_verdict(run, tmp_path, fault, given, status):
    done = run(write_node(tmp_path, faults=fault), **given)
    assert done.returncode == status, done.stdout + done.stderr


def test_it_runs_the_sites_own_checks(monkeypatch, tmp_path):
    monkeypatch.setattr(examine, "HISTORY", tmp_path / "history")
    monkeypatch.setattr(examine, "MOST_COMMAND_SECONDS", 1)
    commands = {"site.a": "true", "site.b": "false", "site.c": "sleep 60", "site.d": "false"}
    entries = [{"id": key, "command": text, "fix": "Mend it.", "timeout": 60} for key, text in commands.items()]
    given = {**settings.DEFAULTS, "validate_commands": entries, "validate_skip": ["site.d", "container.*", "rocm.*"]}
    (host,) = examine.examine(given, unattended=True)["hosts"].values()
    found = {each["check"]: each["status"] for each in host["findings"] if each["check"] in commands}
    assert found == {"site.a": "pass", "site.b": "fail", "site.c": "unknown"}


def test_it_sees_a_counter_grow_between_runs(run, tmp_path):
    root = write_node(tmp_path)
    assert run(root).returncode == 0
    (root / "sys/class/infiniband/mlx5_0/ports/1/counters/link_downed").write_text("5\n")
    assert "lost its link 5 times" in run(root).stdout


def test_an_error_of_the_check_itself_does_not_fail_a_prolog(run):
    statuses = [run("/nowhere", env=env).returncode for env in ({}, {"SLURM_SCRIPT_CONTEXT": "prolog_slurmd"})]
    assert statuses == [2, 0]


@pytest.mark.parametrize(("starting", "fit"), [(["0"], False), (["1"], True), ([], True)])
def test_beside_a_running_job_only_a_starting_jobs_gpu_must_be_idle(tmp_path, starting, fit):
    root = write_node(tmp_path / "node", faults="gpu_busy")
    for pid, name, title in ((7, "slurmd", ""), (8, "slurmstepd", "slurmstepd: [12.batch]")):
        (root / f"proc/{pid}").mkdir()
        (root / f"proc/{pid}/comm").write_text(f"{name}\n")
        (root / f"proc/{pid}/cmdline").write_text(f"{title}\0\0")
    given = {**settings.DEFAULTS, "rocm_root": str(root), "host": "n", "validate_skip": ["host.disk"]}
    with mock.patch.object(examine, "HISTORY", tmp_path / "history"):
        assert examine.examine(given, True, starting)["hosts"]["n"]["fit"] == fit


def test_a_prologs_kernels_are_not_taken_for_a_stray_process(tmp_path):
    root = write_node(tmp_path / "node", faults="gpu_busy")
    (root / "proc/7").mkdir()
    (root / "proc/7/comm").write_text("slurmd\n")
    given = {**settings.DEFAULTS, "rocm_root": str(root), "host": "n", "validate_skip": ["host.disk"]}
    with (
        mock.patch.object(examine, "HISTORY", tmp_path / "history"),
        mock.patch.object(examine, "KERNELS_LOCK", tmp_path),
    ):
        assert not examine.examine(given, True)["hosts"]["n"]["fit"]
        with mutex(tmp_path, 0):
            assert examine.examine(given, True)["hosts"]["n"]["fit"]


def test_node_exporter_serves_its_metrics(run, scrape, tmp_path):  # noqa: F811
    (tmp_path / "out.prom").symlink_to(tmp_path / "elsewhere")
    run(write_node(tmp_path / "node", faults="link_x8"), "--metrics", tmp_path / "out.prom")
    assert not (tmp_path / "elsewhere").exists()
    served = scrape((tmp_path / "out.prom").read_text())
    assert "node_textfile_scrape_error 0" in served
    wanted = {'gpuops_rocm_host_fit{host="node01"} 0', 'gpuops_rocm_check_status{check="pcie.link",host="node01"} 3'}
    assert wanted <= set(series(served))


def test_under_systemd_the_timer_is_started_once_and_removed_with_its_metrics(tmp_path):
    places = {
        "SERVICE": install.systemd.Unit(install.SERVICE.name, None, tmp_path),
        "TIMER": install.systemd.Unit(install.TIMER.name, "timers.target", tmp_path),
    }
    state, calls = {}, []
    with (
        mock.patch.multiple(install, **places),
        mock.patch.object(process, "run", lambda argv, *_, **__: calls.append(argv[1]) or process.Result(0, "", "")),
        mock.patch.multiple(install.systemd, running=lambda: True, show=lambda *_: state),
    ):
        install.timer(Changes(False), f"{tmp_path}/m", 60)
        state[install.TIMER.name] = {"ActiveState": "active"}
        install.timer(Changes(False), f"{tmp_path}/m", 60)
        (tmp_path / "m/gpuops_rocm.prom").touch()
        install.timer(Changes(False), None, 60)
    assert calls == ["daemon-reload", "restart", "stop", "daemon-reload"]
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []
