# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Print what changed, each error once, and the summary
version_added: 0.2.0
description:
  - A terminal shows one line of progress. A task that changes nothing prints nothing.
  - Changes, diffs, errors and the output of M(ansible.builtin.debug) are printed when their task ends. Hosts that have
    the same to say share their lines.
  - An error that the collection handles itself is left to the summary. Your own failed tasks are always printed.
  - A run that does not end with a summary ends with one line of totals.
  - With C(-v) or C(--step), and for ad hoc commands, the output is that of P(ansible.builtin.default#callback). Most of
    the options below apply only then.
requirements:
  - C(stdout_callback = gpuops.rocm.brief) in C(ansible.cfg)
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
author: The gpuops.rocm maintainers (!UNKNOWN)
"""

import atexit
import functools
import os
import re
import sys
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable

from ansible import constants, context
from ansible.plugins.callback.default import CallbackModule as Default

from ..module_utils._base.hostlist import fold_hosts
from ..module_utils._base.words import one_line, printable
from ..module_utils._node.probe.redact import everywhere
from ..plugin_utils._report import task_lines
from ..plugin_utils._report.task_lines import Note
from ..plugin_utils._run.screen import Screen

COLLECTION = Path(__file__).resolve().parents[2]
IN_SUMMARY = "__rocm_in_summary"  # a variable of each task that only turns a verdict into the exit status
SUMMARY_ACTIONS = ("gpuops.rocm.show", "gpuops.rocm.flow", "gpuops.rocm.fleet_status")  # they print their `summary`
ERRORS = ("FAILED", "UNREACHABLE")
COLORS = {
    "changed": constants.COLOR_CHANGED,
    "would change": constants.COLOR_CHANGED,
    "FAILED": constants.COLOR_ERROR,
    "UNREACHABLE": constants.COLOR_UNREACHABLE,
    "WARNING": constants.COLOR_WARN,
    "ignored": constants.COLOR_SKIP,
    "rescued": constants.COLOR_SKIP,
}


class Event:
    """A task's result on a host. The public names came with ansible-core 2.19."""

    def __init__(self, result: Any) -> None:
        prefix = "" if hasattr(result, "host") else "_"
        self.host, self.task, self.values = (getattr(result, prefix + name) for name in ("host", "task", "result"))
        self.name: str = self.host.get_name()
        self.title = _title(self.task)
        self.is_of_our_module = str(self.task.resolved_action or self.task.action).startswith("gpuops.rocm.")
        self.actions = self.values.get("actions") if self.is_of_our_module else None  # what the module changed

    def note(self, kind: str, text: str = "", **more: Any) -> Note:
        delegate = self.task.delegate_to
        title = f"{self.title} (on {delegate})" if delegate not in (None, self.name) else self.title
        return Note(kind, title, self.name, text, **more)

    def change(self, diff: str = "") -> Note:
        note = self.note("would change" if self.task.check_mode else "changed", diff, is_diff=bool(diff))
        if diff or not self.actions:
            return note
        return note._replace(task=_role(self.task) or note.task, actions=tuple(map(str, self.actions)))


def _role(task: Any) -> str:
    return task._role.get_name(include_role_fqcn=False) if task._role else ""


def _title(task: Any) -> str:
    return ": ".join(filter(None, [_role(task), task.name or task.action]))


def _is_ours(task_or_block: Any) -> bool:
    path = Path(os.path.realpath(task_or_block.get_path().rpartition(":")[0]))
    return any(path.is_relative_to(COLLECTION / folder) for folder in ("playbooks", "roles"))


def _enclosing(task: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The task, and the blocks and includes around it, each with its YAML."""
    while task:
        if isinstance(written := getattr(task, "_ds", None), dict):
            yield task, written
        task = task._parent


def _setter_of(keyword: str, task: Any) -> Any:
    return next((each for each, written in _enclosing(task) if keyword in written), None)


def _rescuer_of(task: Any) -> Any:
    inner: list[dict[str, Any]] = []
    for each, written in _enclosing(task):
        if written.get("rescue") and any(child in inner for child in written["block"]):
            return each
        inner.append(written)
    return None


def unless_verbose(method: Callable[..., None]) -> Callable[..., None]:
    """Hand the event to the default callback instead, when the run is not brief."""

    @functools.wraps(method)
    def chosen(self: CallbackModule, *arguments: Any, **keywords: Any) -> None:
        (method if self.is_brief else getattr(Default, method.__name__))(self, *arguments, **keywords)

    return chosen


def only_if_verbose(name: str) -> Callable[..., None]:
    """A method for an event of which a brief run prints nothing."""

    def say_nothing(*_arguments: Any, **_keywords: Any) -> None:
        pass

    say_nothing.__name__ = name
    return unless_verbose(say_nothing)


class CallbackModule(Default):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "gpuops.rocm.brief"

    def __init__(self) -> None:
        super().__init__()
        self.is_brief = False
        self._screen = Screen(sys.stdout)
        self._began = time.monotonic()
        self._notes: list[Note] = []  # of the current task
        self._left_to_summary: dict[tuple[str, str], Note] = {}  # errors that we handle, by host and message
        self._failed_items: dict[str, list[str]] = {}  # of each host's loop
        self._ends_with_summary = False
        self._task_title, self._waiting_for, self._done = "", set[str](), 0

    def v2_playbook_on_start(self, playbook: Any) -> None:
        is_ad_hoc = playbook._file_name == "__adhoc_playbook__"
        if self._display.verbosity or is_ad_hoc or context.CLIARGS.get("step") or constants.ENABLE_TASK_DEBUGGER:
            super().v2_playbook_on_start(playbook)
        elif not self.is_brief:
            self.is_brief = True
            self._screen.take_over()
            atexit.register(self._print_the_rest)  # after Ctrl-C, or an error that ends Ansible

    @unless_verbose
    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._print_notes()
        self._play = play

    @unless_verbose
    def v2_playbook_on_no_hosts_matched(self) -> None:
        self._print(one_line(f"No host matches the play: {self._play.get_name()}"), constants.COLOR_SKIP)

    @unless_verbose
    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._begin(task)

    @unless_verbose
    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self._begin(task)

    def v2_playbook_on_vars_prompt(self, *_arguments: Any, **_keywords: Any) -> None:
        self._print_notes()
        self._screen.hide()

    @unless_verbose
    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._waiting_for.add(host.get_name())
        self._failed_items.pop(host.get_name(), None)
        self._show_progress()

    @unless_verbose
    def v2_runner_retry(self, result: Any) -> None:
        event = Event(result)
        self._screen.progress(one_line(f"{event.title}: [{event.name}] attempt {event.values['attempts']} failed"))

    @unless_verbose
    def v2_runner_on_skipped(self, result: Any) -> None:
        self._end(Event(result))

    @unless_verbose
    def v2_runner_on_ok(self, result: Any) -> None:
        event = Event(result)
        self._end(event)
        if not (event.task.loop and "results" in event.values):
            self._note_debug(event)

    @unless_verbose
    def v2_runner_item_on_ok(self, result: Any) -> None:
        event = Event(result)
        self._handle_warnings(event.values)
        self._note_debug(event)

    @unless_verbose
    def v2_runner_item_on_failed(self, result: Any) -> None:
        event = Event(result)
        self._handle_warnings(event.values)
        label = "hidden by no_log" if "censored" in event.values else self._get_item_label(event.values)
        self._failed_items.setdefault(event.name, []).append(f"item {label}: {self._reason(event)}")

    @unless_verbose
    def v2_on_file_diff(self, result: Any) -> None:
        event = Event(result)
        for values in event.values["results"] if event.task.loop and "results" in event.values else [event.values]:
            if values.get("changed") and (diff := self._get_diff(everywhere(values.get("diff") or [], printable))):
                self._notes.append(event.change(diff.rstrip("\n")))

    @unless_verbose
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        event = Event(result)
        if ignore_errors:
            self._note_error(event, "ignored", _setter_of("ignore_errors", event.task))
        else:
            rescuer = _rescuer_of(event.task)
            self._note_error(event, "rescued" if rescuer else "FAILED", rescuer)

    @unless_verbose
    def v2_runner_on_unreachable(self, result: Any) -> None:
        event = Event(result)
        if event.task.ignore_unreachable:
            self._note_error(event, "ignored", _setter_of("ignore_unreachable", event.task))
        else:
            self._note_error(event, "UNREACHABLE", None)

    @unless_verbose
    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._print_the_rest()
        if stats.custom and self.get_option("show_custom_stats"):
            self._print(f"Custom stats:\n{task_lines.indented(self._dump(stats.custom))}")
        if not self._ends_with_summary:
            totals = {host: stats.summarize(host) for host in stats.processed}
            if len(totals) > 1 and totals.get("localhost", {}).get("failures") == 0:
                del totals["localhost"]  # our playbooks check their arguments there
            self._print(task_lines.closing_line(totals, time.monotonic() - self._began, context.CLIARGS["check"]))

    v2_playbook_on_include = only_if_verbose("v2_playbook_on_include")
    v2_playbook_on_no_hosts_remaining = only_if_verbose("v2_playbook_on_no_hosts_remaining")
    v2_runner_item_on_skipped = only_if_verbose("v2_runner_item_on_skipped")
    v2_runner_on_async_poll = only_if_verbose("v2_runner_on_async_poll")
    v2_runner_on_async_ok = only_if_verbose("v2_runner_on_async_ok")
    v2_runner_on_async_failed = only_if_verbose("v2_runner_on_async_failed")

    def _begin(self, task: Any) -> None:
        self._print_notes()
        self._task_title, self._done = _title(task), 0
        self._screen.begin_task()

    def _end(self, event: Event, failed: bool = False) -> None:
        """Note a result's warnings, change and summary. Ansible calls a failed command a change, and we do not."""
        self._note_warnings(event)
        self._waiting_for.discard(event.name)
        self._done += 1
        self._show_progress()
        if event.task.debugger:  # its prompt may come next
            self._screen.hide()
        if _prints_summary(event):
            self._left_to_summary, self._ends_with_summary = {}, True
        elif event.values.get("changed") and not (failed and event.values.get("rc")):
            self._notes.append(event.change())

    def _note_warnings(self, event: Event) -> None:
        """Fold the warnings of our roles' modules. Each starts with its node's name, so Ansible would print all."""
        if event.actions is not None and constants.ACTION_WARNINGS:
            for warning in event.values.pop("warnings", None) or ():
                self._notes.append(event.note("WARNING", re.sub(r"^[\w.-]+: ", "", str(warning))))
        self._handle_warnings(event.values)

    def _show_progress(self) -> None:
        if self._screen.is_live:
            done = f"{self._done} done, " if self._done else ""
            waiting = f" ({done}waiting for {fold_hosts(sorted(self._waiting_for))})" if self._waiting_for else ""
            self._screen.update(self._task_title + waiting)

    def _note_debug(self, event: Event) -> None:
        if event.values.get("_ansible_verbose_always") and not event.values.get("_ansible_verbose_override"):
            self._clean_results(event.values, event.task.action)
            message = event.values.get("msg")
            self._notes.append(event.note("ok", message if isinstance(message, str) else self._dump(event.values)))

    def _note_error(self, event: Event, kind: str, handler: Any) -> None:
        """``handler`` is the task or block that lets the host go on."""
        self._end(event, failed=True)
        if event.task.vars.get(IN_SUMMARY) or _prints_summary(event):
            return
        address = task_lines.address_pattern(event.name, event.host.vars)
        note = event.note(kind, self._error_text(event), address=address)
        key = event.name, str(event.values.get("msg"))
        if handler and event.is_of_our_module and _is_ours(handler):
            self._left_to_summary.setdefault(key, note)
        else:
            # Where no report follows, our rescue fails with the same message. Name the task that failed first.
            self._notes.append(self._left_to_summary.pop(key, note)._replace(kind=kind))
        if event.task.debugger:
            self._print_notes()

    def _error_text(self, event: Event) -> str:
        lines = self._failed_items.pop(event.name, None) or [self._reason(event)]
        return "\n".join(lines if _is_ours(event.task) else [*lines, f"The task is at {event.task.get_path()}"])

    def _reason(self, event: Event) -> str:
        """A user's failed_when may have judged any field, so that gets the whole result."""
        is_judged = event.values.get("failed_when_result") and "rc" not in event.values and not _is_ours(event.task)
        return ("" if is_judged else task_lines.error_text(event.values)) or self._dump(event.values)

    def _dump(self, values: Any) -> str:
        return textwrap.dedent(self._dump_results(values)).strip()

    def _print_notes(self) -> None:
        notes, self._notes = self._notes, []
        for note, heading, text in task_lines.fold(notes):
            to_stderr = note.kind == "WARNING" or (note.kind in ERRORS and self.get_option("display_failed_stderr"))
            self._print(heading, COLORS.get(note.kind), to_stderr)
            if text:  # a diff has its own colours
                self._print(text if note.is_diff else task_lines.indented(text), stderr=to_stderr)

    def _print_the_rest(self) -> None:
        """Print all that is still held back, since no summary will follow."""
        self._notes += self._left_to_summary.values()
        self._left_to_summary = {}
        self._print_notes()
        self._screen.hide()

    def _print(self, text: str, color: str | None = None, stderr: bool = False) -> None:
        self._ends_with_summary = False
        self._display.display(text, color=color, stderr=stderr)


def _prints_summary(event: Event) -> bool:
    action = str(event.task.resolved_action or event.task.action)
    return action in SUMMARY_ACTIONS and bool(event.values.get("summary"))
