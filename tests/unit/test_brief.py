"""The output of the `brief` callback, and its progress line on a real terminal."""

import os
import pty

import pytest
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import task_lines
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.task_lines import Note
from ansible_collections.gpuops.rocm.plugins.plugin_utils._run import screen


def error(host, text, **variables):
    return Note("FAILED", "Install", host, text, address=task_lines.address_pattern(host, variables))


def test_errors_that_differ_only_in_the_host_are_merged():
    notes = [error(f"n{n}", f"n{n}: no route to 10.0.0.{n} port 2{n}.", ansible_host=f"10.0.0.{n}") for n in (2, 1, 3)]
    assert list(task_lines.fold(notes)) == [(notes[0], "FAILED  n[1-3]  Install", "<host>: no route to <host>.")]


def test_errors_that_differ_in_more_than_the_host_are_shown_separately():
    notes = [error("n1", "n1 lost n10"), error("n2", "n2 lost n20")]
    assert [text for _note, _heading, text in task_lines.fold(notes)] == ["n1 lost n10", "n2 lost n20"]


def test_a_change_on_many_hosts_is_one_line():
    notes = [Note("changed", "Tune", f"n{n}", actions=("write /a", f"add user{n}\n")) for n in range(1, 100)]
    [(_note, heading, _text)] = task_lines.fold(notes)
    assert heading == "changed  n[1-99]  Tune: write /a; add user1 ; and 98 more"


def test_a_diff_replaces_the_changed_line_of_its_own_host_only():
    notes = [Note("changed", "Tune", "n1", "+a", is_diff=True), Note("changed", "Tune", "n1")]
    folded = task_lines.fold([*notes, Note("changed", "Tune", "n2")])
    assert [each[1:] for each in folded] == [("changed  n1  Tune", "+a"), ("changed  n2  Tune", "")]


def test_an_error_shows_the_commands_output_without_repeating_it():
    result = {"msg": "Task failed: apt said: no space", "rc": 100, "stdout": "Reading", "stderr": "no space\n"}
    assert task_lines.error_text(result) == "apt said: no space\nrc: 100\nstdout: Reading"


def test_the_closing_line_names_the_hosts_that_did_not_finish():
    fine = {"changed": 0, "failures": 0, "unreachable": 0}
    totals = {"a": {**fine, "changed": 2}, "b": {**fine, "failures": 1}, "c": {**fine, "unreachable": 1}}
    assert task_lines.closing_line(totals, 3.2, False) == (
        "Ended after 3 s: 3 hosts, 1 changed. Failed: b. Unreachable: c"
    )
    assert task_lines.closing_line({"a": fine}, 1, True) == "Dry run ended after 1 s: 1 host, none would change"


@pytest.fixture
def terminal(monkeypatch):
    """A screen, its guarded stream, and a function that returns everything the terminal received."""
    monkeypatch.setenv("TERM", "xterm")
    reading, writing = pty.openpty()
    with open(writing, "w") as stream, open(reading) as lines:

        def received():
            print("END", file=stream)
            return "".join(iter(lambda: chr(os.read(lines.fileno(), 1)[0]), "E"))

        made = screen.Screen(stream)
        yield made, screen.Guarded(stream, made), received


def test_other_output_erases_the_progress_line_which_is_not_redrawn_over_a_prompt(terminal):
    made, output, received = terminal
    made.update("Pull")
    made.draw()
    output.write("Go on?\n")
    made.draw()
    assert received() == f"{screen.ERASE}0:00 Pull{screen.ERASE}Go on?\r\n"


def test_a_progress_message_is_cut_to_one_terminal_line(terminal):
    made, output, received = terminal
    output.write("\x1b" + "x" * 200 + screen.PROGRESS_END)
    made.draw()
    assert received() == f"{screen.ERASE}0:00  {'x' * 73}"


def test_a_log_gets_one_line_of_progress_a_minute(tmp_path, monkeypatch):
    now = [0]
    monkeypatch.setattr(screen.time, "monotonic", lambda: now[0])
    with open(tmp_path / "log", "w") as log:
        output = screen.Guarded(log, screen.Screen(log))
        for now[0] in range(0, 150, 10):
            output.write(f"at {now[0]}{screen.PROGRESS_END}")
    assert (tmp_path / "log").read_text() == "at 60\nat 120\n"
