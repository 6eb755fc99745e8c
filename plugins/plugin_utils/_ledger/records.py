"""What the ledger holds. Times are the controller's, in seconds since 1970. docs/ledger.md gives the limits."""

import os
import time
from typing import Any, Literal, TypedDict

from ...module_utils._base.findings import Finding
from .._gate.fleet.profile import Profile
from .._gate.fleet.usual import Usual

DAY_S = 86400
KEPT_DAYS = 400
MOST_ENTRIES = 50  # limits a machine's closed faults, findings, attempts, reboots and changes in a day


class Sighting(TypedDict):
    """The last time in one boot that a fault showed."""

    at: float
    moment: float  # the node's uptime, as in a result, which a clock change does not affect
    mark: float | None  # an event's count or time. If None, the next reading sets it.


class Closure(TypedDict):
    # mended: it passed after validate_mended. old: it was over before it was seen. The last three say what became of
    # its GPU.
    by: Literal["passed", "mended", "cleared", "old", "replaced", "removed", "moved"]
    why: str


class Fault(TypedDict):
    """A failure of one check, in one test, on one part, from its first sighting until it is closed."""

    kind: Literal["state", "test", "event"]
    test: str  # read, job, a kind of test, or the id of a step of AMD's guide
    level: str
    backend: str | None  # of the kernels
    finding: Finding  # the last one
    parts: list[str]  # those that the finding names
    ran_on: list[str]  # the GPUs that the test ran on, if the finding names no part
    serial: str | None  # set if the finding names exactly one GPU
    hardware: bool  # it counts towards a repeat offender
    opened: float  # when it was recorded
    first: float  # when it first happened
    seen: dict[str, Sighting]  # by boot, the latest last
    held: Literal["ticket", "repeat"] | None  # while it is held, a passing test does not close it
    ticket: str | None
    shared: int  # how many nodes failed alike at once, if it is part of such an incident
    mended: bool  # by validate_mended
    closed: Closure | None
    shows: bool  # the last run that reached the node found it again
    by_node: bool  # the node's own check has found it
    # What the settings of the last run mean for it.
    ignored: bool
    waiver: dict[str, str] | None
    overrides: dict[str, Any]  # the variables that its test needs in order to run


class Boot(TypedDict):
    id: str | None
    began: float
    request: float  # the time of the last reboot request that has been carried out
    unasked: float | None  # when this boot was noticed, if it was unexpected


class Attempt(TypedDict):
    at: float
    what: str
    result: str


class Repair(TypedDict, total=False):
    state: str  # waiting, acting, ticket or mended
    owner: list[Any]  # the controller's name and the playbook's process id
    until: float  # after this time, the owner counts as dead
    touched: float
    boot: str | None  # the boot in which the attempt began
    bundle: str
    ticket: str
    attempts: list[Attempt]


class Growth(TypedDict):
    """A GPU's corrected errors."""

    boot: str | None
    count: int  # -1 where it is not known
    gained: int  # since ``since``, over all boots
    since: float
    at: float  # when it last grew


class Change(TypedDict):
    """A change of a machine's verdict."""

    at: float
    state: str  # fit or unfit
    check: str | None
    summary: str


class Machine(TypedDict):
    id: str
    name: str  # the latest
    names: dict[str, str]  # by inventory, the latest last. Empty once another machine has replaced it.
    ids: dict[str, str]
    serials: dict[str, str]  # by bus address
    slots: dict[str, str]  # the slot of each GPU and port, kept because a lost part has no facts
    first_seen: float | None  # when it first answered
    seen: float
    written: int  # the number of the state that last saw it
    moment: float  # of its last reading, as in a result
    labels: list[str]
    boot: Boot | None
    reboots: list[float]  # the unexpected ones
    stated: list[str]  # the keys of rocm_expect that were set for it
    profile: Profile | None
    profiled: float  # when the profile was read
    measured: float  # when its speeds were measured
    had: dict[str, list[str]]  # the most GPUs and ports that it has had
    accepted: dict[str, int]  # the counts of GPUs and ports that a user has accepted
    usual: Usual
    corrected: dict[str, Growth]  # by GPU, where there are any
    state: str  # fit, unfit or busy
    since: float
    became_unfit_at: list[float]  # only the times that were the node's own fault
    strict: bool
    busy: bool
    can_load: bool  # false under rocm_root
    findings: list[Finding]  # the last run's findings that are neither passes nor faults, each with ``since``
    faults: list[Fault]
    repair: Repair
    proven: float | None  # when it last passed the level standard on all its GPUs
    slurm: bool  # it runs slurmd
    untold: list[Change]  # the changes that validate_notify has not yet been told of


class Day(TypedDict):
    """One day's changes and figures, by machine id. A change is a time, a kind and a sentence."""

    date: str
    changes: dict[str, list[list[Any]]]
    figures: dict[str, dict[str, float]]


class PackedDay(TypedDict):
    """A day as stored: a machine's figures are one string of keys and a list of values, which parses faster."""

    date: str
    changes: dict[str, list[list[Any]]]
    figures: dict[str, tuple[str, list[float]]]


def packed(day: Day) -> PackedDay:
    figures = {key: ("\n".join(own), list(own.values())) for key, own in day["figures"].items() if own}
    return {"date": day["date"], "changes": day["changes"], "figures": figures}


class Ledger(TypedDict):
    number: int  # the number of the state file that holds it, or will
    machines: dict[str, Machine]
    today: Day
    days: list[str]  # the files of the earlier days
    writes: list[str]  # the ids of the latest writes
    taken: list[str]  # the inbox files that were taken in, and may not have been deleted yet
    teller: str | None  # the process that is running validate_notify


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))


def new_machine(name: str, at: float) -> Machine:
    return Machine(
        id=os.urandom(6).hex(), name=name, names={}, ids={}, serials={}, slots={}, first_seen=None, seen=at, written=0,
        moment=0, labels=[], boot=None, reboots=[], stated=[], profile=None, profiled=0, measured=0, had={},
        accepted={}, usual={}, corrected={}, state="fit", since=at, became_unfit_at=[], strict=False, busy=False,
        can_load=True, findings=[], faults=[], repair={}, proven=None, slurm=False, untold=[],
    )  # fmt: skip


def boot_of(machine: Machine) -> str:
    return (machine["boot"] and machine["boot"]["id"]) or ""


def is_first_sight(machine: Machine, at: float) -> bool:
    """Whether the machine is new in this run. Under `serial`, each batch judges the earlier batches again."""
    return machine["first_seen"] in (None, at)


def note(ledger: Ledger, machine: Machine, at: float, kind: str, sentence: str) -> None:
    changes = ledger["today"]["changes"].setdefault(machine["id"], [])
    changes[:] = [*changes, [at, kind, sentence]][-MOST_ENTRIES:]
