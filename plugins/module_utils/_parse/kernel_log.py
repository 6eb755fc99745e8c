"""Events from a kernel log. node_check imports this on every run, so patterns are compiled only when needed."""

from __future__ import annotations

import math
import re
from typing import Any

from .._base.errors import InputError
from .._base.findings import Fix, by_hand, no_action
from .gpu_messages import DEBUG_PROGRAM, FATAL_INTERRUPT, GPU_MESSAGES, HANGS, HARMLESS, NO_ADDRESS_SPACE, NO_FIRMWARE
from .host_messages import HOST_MESSAGES
from .log_times import timestamp, uptime_s
from .message import AMD, Message
from .sieve import Sieve
from .text import blocks, decode, is_prompt, squeeze, without_prefix, wrong_kind
from .wrapped import unwrap

Event = dict[str, Any]

# How long after a program's fault a hang is blamed on it: twice the driver's time-out for compute work.
_AFTERMATH_S = 120
_AFTERMATH_LINES = 200  # the same, in a log without times
_SAME_REPORT_LINES = 10

_AROUND_LINES = 40  # a fault's report has many lines, before and after the one that we match
_STARTED = "Initialized amdgpu"
_NO_SPACE, _NO_FILE, _SERVER_BACK = ": failed to assign", "Direct firmware load for amdgpu/", "nfs: server "
_OLD_NO_SPACE = ": no space for "
_PLANNED_RESET = "Pending hive reset"  # as the driver loads: after a new partition mode or firmware, or in a guest
# Lines that are not faults, but that explain or end one.
_CLUES = {
    **dict.fromkeys((_STARTED, _NO_FILE, _PLANNED_RESET)),
    **dict.fromkeys((_NO_SPACE, _OLD_NO_SPACE), "BAR"),
    _SERVER_BACK: r" OK\s*$",
}
# For a kind of event, the more specific kinds that replace it on the same GPU.
_REPLACED_BY = {
    "reset_recovered": ("gpu_reset", "ring_recovered"),
    "probe_failed": ("boot_failed", "memory_test_failed"),
}
_UNADDRESSED = (*HANGS, "probe_failed", "psp_failed")  # older drivers leave the address off these lines
_FIRST = ("uncorrectable_error", "boot_failed", "memory_test_failed")
# Warnings whose reports, like those of failures, have more lines that look like errors.
_EXPLAINS = (
    *("page_fault", "driver_page_fault", "illegal_instruction", "ring_recovered", "queue_reset", "pinned_memory"),
    *("machine_check_record", "correctable_error", "deferred_error"),
)
_SEVERITIES = ("fail", "warn", "unknown")
MESSAGES = (*GPU_MESSAGES, *HOST_MESSAGES)
UNKNOWN_ERROR = Message(
    "unknown_error",
    "unknown",
    "The driver logged an error that we do not know.",
    by_hand("node", "Read the line. If the GPU passes the standard level, it is probably harmless."),
    (),
    AMD,
)
_BDF = r"\b[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_KERNEL_LINE = (
    r"(?<![A-Z ]\] )\[\s{0,8}\+?\d{1,9}\.\d{6}\]"  # not after a level, as in RVS's [RESULT] [1.234567]
    r"|\b\d{1,3},\d{1,12},\d{1,18},[-c+][;,]|\d\d:\d\d \d{4}\] |,\d{6}[+-]\d\d"
    r"|(?m:^|\d\s\S{1,64}\s)kernel:\s"
    rf"|\w {_BDF}: |\[drm[\]:]|\bamdgpu: |\bkfd kfd: |Linux version \d"
)
_OF_THE_DRIVER = rf"\bamdgpu {_BDF}: |\[drm:\S+ \[amdgpu\]\]|(?:\d ?\] |kernel: |kfd: |[-c+];)amdgpu: "
_LEVEL_SIGNS = ("<3>", ";amdgpu", ";[drm", ";kfd")  # of a line that shows its level, whichever that is
_ERROR_WORDS = "error|fail|fatal|timeout|timed out|unable|cannot|can't|couldn't| hang |should not"


def parse_kernel_log(text: object, now: float | None = None, utc_offset_s: int = 0) -> list[Event]:
    """Like ``scan``, but text that is not a kernel log is an error."""
    if not isinstance(now, (int, float, type(None))) or not 0 <= (now or 0) < 1e11:
        raise InputError(f"now must be a number of seconds since 1970, not {now!r}.")
    if not isinstance(utc_offset_s, int) or abs(utc_offset_s) >= 86400:
        raise InputError(f"utc_offset_s must be a whole number of seconds east of UTC, not {utc_offset_s!r}.")
    decoded = decode(text)
    events = scan(unwrap(decoded), now, utc_offset_s)
    if not events and not is_kernel_log(decoded):
        raise wrong_kind(decoded, "a kernel log", "sudo dmesg")
    return events


def is_kernel_log(decoded: str) -> bool:
    return re.search(_KERNEL_LINE, decoded) is not None


def scan(text: object, now: float | None = None, utc_offset_s: int = 0) -> list[Event]:
    """One event per kind of trouble and device: failures first, and among them the cause before its effects."""
    scanner = Scanner()
    for block in blocks(decode(text)):
        scanner.feed(block)
    return scanner.events(now, utc_offset_s)


class Scanner:
    """``scan`` for a log of any size, which it takes in blocks of whole lines."""

    def __init__(self) -> None:
        wordings: list[tuple[str, str | None, Message | str]] = [
            *((literal, pattern, message) for message in MESSAGES for literal, pattern in message.wordings),
            *((literal, pattern, literal) for literal, pattern in _CLUES.items()),
        ]
        unknown = [(sign, ("amdgpu", None, UNKNOWN_ERROR)) for sign in (*_ERROR_WORDS.split("|"), *_LEVEL_SIGNS)]
        self._sieve = Sieve([*((wording[0], wording) for wording in wordings), *unknown])
        self._log, self._lines_read = _Log(), 0

    def feed(self, block: str) -> None:
        notable = self._sieve.find(block)
        lines = block.split("\n") if notable else []
        for index, wordings in notable:
            raw = squeeze(lines[index])
            for literal, pattern, found in wordings:
                if literal in raw and (pattern is None or re.search(pattern, raw)):
                    if (found is not UNKNOWN_ERROR or _is_error(raw)) and (line := _logged(raw)):
                        before = lines[max(0, index - _SAME_REPORT_LINES) : index]
                        self._log.take(self._lines_read + index, line, found, before)
                    break
        self._lines_read += block.count("\n") + 1

    def events(self, now: float | None = None, utc_offset_s: int = 0) -> list[Event]:
        self._log.conclude()
        events = [
            {**event, "uptime_s": uptime_s(last), "timestamp": timestamp(last, now, utc_offset_s)}
            for event, last in self._log.events.values()
        ]
        return sorted(events, key=lambda event: (_SEVERITIES.index(event["severity"]), event["kind"] not in _FIRST))


def _is_error(raw: str) -> bool:
    """Whether the driver, and no program, logged this as an error: by its level where that shows, or by its words."""
    level = re.match(r"(\d),\d+,\d+,\S*;|<(\d)>", raw)
    rank = int(level[1] or level[2]) if level else 4
    if rank > 4 or (rank == 4 and not re.search(_ERROR_WORDS, raw.lower())):
        return False
    return bool(re.search(_OF_THE_DRIVER, raw)) and not re.search(HARMLESS, raw)


def _logged(line: str) -> str | None:
    """The line as logged, or None where it records somebody's search for these very words."""
    bare = without_prefix(line)
    if is_prompt(bare) or "grep " in bare:
        return None
    return line if line[:4].isdigit() and line[4:5] == "-" else bare  # a leading date is the line's time


def _bdf(line: str) -> str | None:
    """The device that a line is about. A port that passes on an error names the source last."""
    if " for " in line and _STARTED in line:
        return line.split(" for ")[-1].split(" ")[0]
    found = re.findall(_BDF, line)
    return (found[-1] if "received" in line else found[0]) if found else None


def _server(line: str) -> str:
    return line.partition("server ")[2].partition(" ")[0]


def _moment(line: str) -> float | None:
    """A line's time, for comparing with other lines only. Its year may be wrong."""
    uptime = uptime_s(line)
    return timestamp(line, 1e9, 0) if uptime is None else uptime


class _Log:
    """The events so far, each with its last line, and what later lines need to know of earlier ones."""

    def __init__(self) -> None:
        self.events: dict[tuple[str, str | None, str], tuple[Event, str]] = {}
        self.program_faults: dict[str | None, tuple[int, str]] = {}
        self.gpu_failures: dict[str | None, tuple[int, str]] = {}
        self.fatal: tuple[int, str] | None = None  # the last uncorrectable error, which resets the whole hive
        self.interrupt: tuple[int, str] | None = None  # one for which no GPU has counted errors yet
        self.has_reset = False
        self.reset_gpus: set[str] = set()  # those that ended the last reset
        self.has_hive_reset = False
        self.unknown: list[tuple[int, str]] = []  # lines that a report just after them may yet explain
        self.reports: dict[str | None, tuple[int, str]] = {}  # by GPU, the last line of a fault that has many
        self.no_space: set[str | None] = set()
        self.no_firmware: dict[str | None, int] = {}
        self.silent_servers: set[str] = set()

    def take(self, number: int, line: str, found: Message | str, before: list[str]) -> None:
        while self.unknown and number - self.unknown[0][0] > _AROUND_LINES:
            self._add_unknown()
        if isinstance(found, str):
            self.clue(number, line, found)
        elif found is UNKNOWN_ERROR:
            is_explained = any(_is_one_report(gpu, report, (number, line)) for gpu, report in self.reports.items())
            if not is_explained and not _recent(self.fatal, number, line):
                self.unknown.append((number, line))
        else:
            bdf = _bdf(line) or (_last_gpu(before) if found.kind in _UNADDRESSED else None)
            if found.source.startswith(AMD) and (found.severity == "fail" or found.kind in _EXPLAINS):
                self.reports[bdf] = (number, line)
                self.unknown = [each for each in self.unknown if not _is_one_report(bdf, (number, line), each)]
            if not self._is_part_of_a_fatal_error(number, line, found):
                self.add(number, line, found, bdf)

    def _is_part_of_a_fatal_error(self, number: int, line: str, message: Message) -> bool:
        """Any GPU of a hive may take the interrupt, and all then reset. Only one that counts errors is at fault."""
        if message is FATAL_INTERRUPT:
            if not (self.fatal and _is_same_event(self.fatal, number, line)):
                self._blame_no_gpu()
                self.interrupt = self.fatal = (number, line)
            return True
        if message.kind == "uncorrectable_error":
            if self.interrupt and _is_same_event(self.interrupt, number, line):
                self.interrupt = None
            self.fatal = (number, line)
        elif message.kind in HANGS and _recent(self.fatal, number, line):
            self.has_reset |= message.kind == "gpu_reset"
            return True
        return False

    def _blame_no_gpu(self) -> None:
        if self.interrupt:
            self.add(*self.interrupt, FATAL_INTERRUPT, None)
        self.interrupt = None

    def add(self, number: int, line: str, message: Message, bdf: str | None) -> None:
        kind, severity, summary, fix = message[:4]
        if self._repeats_or_ends(kind, bdf, line):
            return
        if kind in ("page_fault", "illegal_instruction"):
            self.program_faults[bdf] = self.program_faults[None] = (number, line)
        elif kind in HANGS and self._follows_program_fault(bdf, number, line):
            severity, summary = "warn", f"{summary[:-1]}, after a program's fault on it."
            fix = DEBUG_PROGRAM._replace(advice=f"{DEBUG_PROGRAM} Reboot if the GPU stays stuck.")
        if severity == "fail":
            if bdf or message.source.startswith(AMD):
                self.gpu_failures[bdf] = (number, line)
            self.events.pop((kind, bdf, "warn"), None)
        key = (kind, bdf, severity)
        new = {"kind": kind, "severity": severity, "bdf": bdf, "count": 0, "line": line, "summary": summary}
        new.update(fix=fix.advice, blame=fix.blame, action=fix.action)
        event: Event = self.events.get(key, (new,))[0]
        repeats = re.search(r"message repeated (\d{1,9}) times", line) if "repeated" in line else None
        event["count"] += int(repeats[1]) if repeats else 1
        self.events[key] = (event, line)
        if kind == "probe_failed" and (why := self._why_not_started(bdf, number)):
            event.update(summary=why[0], fix=why[1].advice)

    def _repeats_or_ends(self, kind: str, bdf: str | None, line: str) -> bool:
        """Note what the line ends, and say whether it only repeats the event before it."""
        if kind == "mount_stalled" and "still trying" in line:
            self.silent_servers.add(_server(line))
        if kind == "ring_recovered" and "soft" not in line:  # the time-out before it is over
            for key in [key for key in self.events if key[:2] == ("ring_timeout", bdf)][-1:]:
                self.events[key][0]["count"] -= 1
                if not self.events[key][0]["count"]:
                    del self.events[key]
        if kind != "gpu_reset":
            return False
        # A reset begins on one GPU, and each GPU of its hive then says that it has ended.
        if "begin" in line:
            self.reset_gpus.clear()
        elif bdf:
            self.reset_gpus.add(bdf)
        self.has_hive_reset |= len(self.reset_gpus) > 1
        is_repeat, self.has_reset = self.has_reset and "begin" not in line, True
        return is_repeat

    def _add_unknown(self) -> None:
        number, line = self.unknown.pop(0)
        self.add(number, line, UNKNOWN_ERROR, _bdf(line))

    def _why_not_started(self, bdf: str | None, number: int) -> tuple[str, Fix] | None:
        if number - self.no_firmware.get(bdf, -math.inf) <= _SAME_REPORT_LINES:
            return NO_FIRMWARE
        return NO_ADDRESS_SPACE if bdf in self.no_space else None

    def clue(self, number: int, line: str, clue: str) -> None:
        if clue == _STARTED:
            self.gpu_started(_bdf(line))
        elif clue == _PLANNED_RESET:
            self.has_reset = True
        elif clue == _NO_FILE:
            self.no_firmware[_bdf(line)] = number
        elif clue != _SERVER_BACK:
            self.no_space.update([_bdf(line)] if "[mem" in line and "VF BAR" not in line else ())
        elif _server(line) in self.silent_servers:
            self.silent_servers.remove(_server(line))
            if not self.silent_servers:
                self.events.pop(("mount_stalled", None, "fail"), None)
                self.add(number, line, next(m for m in MESSAGES if m[:2] == ("mount_stalled", "warn")), None)

    def conclude(self) -> None:
        """Finish the events once the whole log has been read."""
        self._blame_no_gpu()
        kinds = {key[:2] for key in self.events}
        for key in list(self.events):
            if any((better, key[1]) in kinds for better in _REPLACED_BY.get(key[0], ())):
                del self.events[key]
        broken = sorted(bdf for kind, bdf in kinds if bdf and kind in _REPLACED_BY["probe_failed"])
        for event, _line in self.events.values():
            if broken and event["kind"] == "probe_failed":  # the GPUs of a hive start together
                fix = no_action("node", f"Look first at {broken[0]}, which can keep the others from starting.")
                event.update(fix=fix.advice, action=fix.action)
        while self.unknown:
            self._add_unknown()
        self._blame_the_hive()

    def _blame_the_hive(self) -> None:
        """A reset of several GPUs is not the fault of the one that announced it, unless that one has failed."""
        failed = {bdf for kind, bdf, severity in self.events if severity == "fail" and kind != "gpu_reset"}
        resets = [key for key in self.events if key[0] == "gpu_reset" and key[2] == "fail" and key[1] not in failed]
        if resets and self.has_hive_reset:
            events, last_lines = zip(*map(self.events.pop, resets))
            summary = "The driver reset several GPUs together, and the log does not say why."
            hive = {**events[0], "bdf": None, "summary": summary, "count": sum(each["count"] for each in events)}
            self.events["gpu_reset", None, "fail"] = (hive, max(last_lines, key=lambda line: _moment(line) or 0))

    def gpu_started(self, bdf: str | None) -> None:
        """A later load of the driver worked, so earlier failures to load it are over."""
        for key in (
            ("probe_failed", bdf),
            *((kind, None) for kind in ("probe_failed", "key_rejected", "module_failed")),
        ):
            for severity in ("warn", "fail"):
                self.events.pop((*key, severity), None)

    def _follows_program_fault(self, bdf: str | None, number: int, line: str) -> bool:
        """Whether a program's fault explains a hang. Not if the GPU failed first, which makes programs fault."""
        return _recent(self.program_faults.get(bdf), number, line) and not any(
            _recent(self.gpu_failures.get(device), number, line) for device in (bdf, None)
        )


def _last_gpu(lines: list[str]) -> str | None:
    return next((found[1] for line in reversed(lines) if (found := re.search(rf"amdgpu\s+({_BDF})", line))), None)


def _is_one_report(gpu: str | None, known: tuple[int, str], unknown: tuple[int, str]) -> bool:
    earlier, later = sorted([known, unknown])
    is_near = later[0] - earlier[0] <= _AROUND_LINES
    return is_near and (gpu is None or _bdf(unknown[1]) in (gpu, None)) and _recent(earlier, *later)


def _is_same_event(earlier: tuple[int, str], number: int, line: str) -> bool:
    """Whether two lines report one event. Newer drivers put the event's number on each of its lines, as {7}."""
    numbers = {found[1] for each in (earlier[1], line) if (found := re.search(r"\{(\d+)\}", each))}
    return len(numbers) < 2 and _recent(earlier, number, line)


def _recent(earlier: tuple[int, str] | None, number: int, line: str) -> bool:
    if earlier is None:
        return False
    start, end = _moment(earlier[1]), _moment(line)
    if start is None or end is None:
        return number - earlier[0] <= _AFTERMATH_LINES
    return -1 <= end - start <= _AFTERMATH_S
