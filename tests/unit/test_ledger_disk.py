"""The ledger's files lose nothing, and stay bounded."""

import errno
import gzip
import multiprocessing
import os
import signal
from pathlib import Path
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import disk

from tests.support.ledger import DAY, START, Gate, node


def add(folder, word, now=START):
    disk.update(str(folder), now, lambda ledger: ledger["today"]["changes"].setdefault("m", []).append([now, "", word]))


def words(folder):
    days = disk.days(str(folder), disk.read(str(folder)), pytest.fail)
    return [word for day in days for _at, _kind, word in day["changes"].get("m", ())]


def in_a_process(target, *arguments):
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    process.start()
    return process


def test_runs_at_the_same_time_lose_nothing_and_need_no_lock(tmp_path):
    def writer(number):
        for turn in range(15):
            add(tmp_path, f"{number} {turn}", START + turn // 5 * DAY)

    with mock.patch("fcntl.flock", side_effect=OSError), mock.patch("fcntl.lockf", side_effect=OSError):
        writers = [in_a_process(writer, number) for number in range(6)]
    for each in writers:
        each.join(120)
    assert sorted(words(tmp_path)) == sorted(f"{number} {turn}" for number in range(6) for turn in range(15))


@pytest.mark.parametrize("others", [1, disk.KEPT_STATES + 2])
def test_a_run_that_was_overtaken_writes_again(tmp_path, others):
    """After enough other writes, old states are pruned and the number that this run wants is free again."""
    waiting = list(map(str, range(others)))

    def change(ledger):
        while waiting:
            add(tmp_path, waiting.pop(0))
        ledger["today"]["changes"].setdefault("m", []).append([START, "", "slow"])

    disk.update(str(tmp_path), START, change)
    assert words(tmp_path) == [*map(str, range(others)), "slow"]


def test_a_link_call_that_nfs_repeats_counts_once(tmp_path):
    link = os.link

    def sent_twice(*paths):
        link(*paths)
        link(*paths)

    with mock.patch("os.link", sent_twice):
        add(tmp_path, "once")
    assert words(tmp_path) == ["once"]


@pytest.mark.parametrize("call", ["fsync", "link", "unlink"])
@pytest.mark.parametrize("nth", [1, 2])
def test_a_kill_at_any_step_loses_nothing_that_was_written(tmp_path, call, nth):
    def killed():
        real, calls = getattr(os, call), []

        def deadly(*arguments):
            calls.append(real(*arguments))
            if len(calls) == nth:
                os.kill(os.getpid(), signal.SIGKILL)

        setattr(os, call, deadly)
        add(tmp_path, "killed", START + DAY)

    add(tmp_path, "before")
    process = in_a_process(killed)
    process.join(60)
    add(tmp_path, "after", START + DAY)
    assert process.exitcode == -signal.SIGKILL
    assert [word for word in words(tmp_path) if word != "killed"] == ["before", "after"]


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    add(tmp_path, "before")
    full = OSError(errno.ENOSPC, "No space left on device")
    with (
        mock.patch("os.fsync", side_effect=full),
        pytest.raises(InputError, match="No space left on device"),
    ):
        add(tmp_path, "lost")
    assert words(tmp_path) == ["before"]
    assert len(list(tmp_path.glob("ledger/*"))) == 1


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:-9], "is damaged"),
        (lambda data: data[:-6] + bytes([data[-6] ^ 1]) + data[-5:], "is damaged"),
        (gzip.decompress, "is damaged"),
        (lambda data: gzip.compress(b'{"format": 1, "machines": {"m": {}}}'), "is damaged: it lacks"),
        (lambda data: gzip.compress(b'{"format": 3}'), "from a newer gpuops.rocm"),
    ],
)
def test_a_damaged_or_newer_ledger_is_never_overwritten(tmp_path, damage, said):
    add(tmp_path, "first")
    add(tmp_path, "second")
    path = Path(disk.newest(str(tmp_path)))
    path.write_bytes(damage(path.read_bytes()))
    before = {each: each.read_bytes() for each in path.parent.iterdir()}
    with pytest.raises(InputError, match=said):
        add(tmp_path, "third")
    assert {each: each.read_bytes() for each in path.parent.iterdir()} == before
    path.rename(tmp_path / "aside")
    assert words(tmp_path) == ["first"]


def test_old_days_states_and_machines_are_pruned(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "KEPT_DAYS", 4)
    gate = Gate(tmp_path)
    gate.run(gone=node("z"))
    for _day in range(8):
        gate.run(n1=node("a"), after=DAY)
    assert [machine["name"] for machine in disk.read(gate.folder)["machines"].values()] == ["n1"]
    assert (len(list(tmp_path.glob("ledger/days/*"))), len(list(tmp_path.glob("ledger/state-*")))) == (4, 3)


def test_a_clock_that_is_years_off_for_one_run_forgets_nothing(tmp_path):
    gate = Gate(tmp_path)
    gate.run(n1=node("a", "ras_uncorrectable"))
    gate.run(n2=node("b"), after=3000 * DAY)
    assert gate.complaints(n1=node("a", boot=2), after=-2999 * DAY) == [("host.history", "fail")]


def test_a_flapping_nodes_history_and_an_oversized_state_are_trimmed(tmp_path, monkeypatch):
    gate = Gate(tmp_path)
    for boot in range(60):
        gate.run(n1=node("a", "ras_uncorrectable", boot=boot), after=60)
        gate.amend("n1", "clear")
    gate.run(n1=node("a", boot=60), after=60)
    assert (len(gate.machine("n1")["faults"]), len(gate.changes("n1"))) == (50, 50)
    monkeypatch.setattr(disk, "MOST_BYTES", len(gzip.decompress(Path(disk.newest(gate.folder)).read_bytes())) + 100)
    gate.run(n2=node("b"))
    assert (gate.machine("n1"), gate.machine("n2")["state"]) == (None, "fit")
