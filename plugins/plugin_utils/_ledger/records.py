"""What the ledger holds. Times are the controller's, in seconds since 1970. docs/ledger.md gives the limits."""

import os
import time
from typing import Any, Literal, TypedDict

from ...module_utils._base.findings import Finding
from .._gate.fleet.profile import Profile
from .._gate.fleet.usual import Usual

DAY_S = 86400
KEPT_DAYS = 400
MOST_ENTRIES = 50  # of a machine's closed faults, findings, attempts and reboots, and of its changes in a day


class Sighting(TypedDict):
    """The last time in one boot that a fault showed."""

    at: float
    moment: float  # as in a result: the node's own count, which no step of a clock disturbs
    mark: float | None  # of an event. With None, the next reading sets it.


class Closure(TypedDict):
    # passed; mended: passed after a person's word; old: it was over before it was seen; or what became of its part.
    by: Literal["passed", "mended", "cleared", "old", "replaced", "removed", "moved"]
    why: str


class Fault(TypedDict):
    """All that one check of one test says against one part, from when it first does until the fault is closed."""

    kind: Literal["state", "test", "event"]
    test: str  # read, job, a kind of test, or the id of a step of AMD's guide
    level: str
    backend: str | None  # of the kernels
    finding: Finding  # the last one
    parts: list[str]  # those that the finding names
    ran_on: list[str]  # where it names none, the GPUs that the test ran on
    serial: str | None  # where it names one GPU
    hardware: bool  # it counts towards a repeat offender
    opened: float
    first: float
    seen: dict[str, Sighting]  # by boot, the latest last
    held: Literal["ticket", "repeat"] | None  # no passing test closes it
    ticket: str | None
    shared: int  # how many nodes failed alike at once, if it is part of such an incident
    mended: bool  # a person has said so
    closed: Closure | None
    shows: bool  # the last run that read the node saw it for itself
    by_node: bool  # the node's own check has shown it
    # What the settings of the last run mean for it.
    ignored: bool
    waiver: dict[str, str] | None
    overrides: dict[str, Any]  # the variables without which its test would not run


class Boot(TypedDict):
    id: str | None
    began: float
    request: float  # the last request for a reboot that has been met
    unasked: float | None  # when we noticed that nobody had asked for it


class Attempt(TypedDict):
    at: float
    what: str
    result: str


class Repair(TypedDict, total=False):
    state: str  # waiting, acting, ticket or mended
    owner: list[Any]  # the controller's name and the playbook's process id
    until: float  # after which a run on another controller counts as dead
    touched: float
    boot: str | None  # in which the attempt began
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
    """Of a machine's verdict."""

    at: float
    state: str  # fit or unfit
    check: str | None
    summary: str


class Machine(TypedDict):
    id: str
    name: str  # its last
    names: dict[str, str]  # by inventory, the latest last. None are left once another machine has its place.
    ids: dict[str, str]
    serials: dict[str, str]  # by bus address
    slots: dict[str, str]  # of its GPUs and ports, since a lost one has no facts
    first_seen: float | None  # when it first answered
    seen: float
    written: int  # the number of the state that last saw it
    moment: float  # of its last reading, as in a result
    labels: list[str]
    boot: Boot | None
    reboots: list[float]  # those that nobody had asked for
    stated: list[str]  # its keys of rocm_expect
    profile: Profile | None
    profiled: float
    measured: float
    had: dict[str, list[str]]
    accepted: dict[str, int]
    usual: Usual
    corrected: dict[str, Growth]  # by GPU, where there are any
    state: str  # fit, unfit or busy
    since: float
    became_unfit_at: list[float]  # by its own fault
    strict: bool
    busy: bool
    can_load: bool  # false under rocm_root
    findings: list[Finding]  # the last run's other complaints, each with ``since``
    faults: list[Fault]
    repair: Repair
    proven: float | None  # when it last passed the level standard on all its GPUs
    slurm: bool  # it runs slurmd
    untold: list[Change]  # to validate_notify


class Day(TypedDict):
    """By machine. A change is its time, its kind and a sentence."""

    date: str
    changes: dict[str, list[list[Any]]]
    figures: dict[str, dict[str, float]]


class PackedDay(TypedDict):
    """A machine's figures are their keys, one to a line, and their values. That reads several times as fast."""

    date: str
    changes: dict[str, list[list[Any]]]
    figures: dict[str, tuple[str, list[float]]]


def packed(day: Day) -> PackedDay:
    figures = {key: ("\n".join(own), list(own.values())) for key, own in day["figures"].items() if own}
    return {"date": day["date"], "changes": day["changes"], "figures": figures}


class Ledger(TypedDict):
    number: int  # of the state that this is, or is to be
    machines: dict[str, Machine]
    today: Day
    days: list[str]  # the files of the earlier days
    writes: list[str]  # the ids of the last ones
    taken: list[str]  # the files of the inboxes that it has taken in, and that may still lie there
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
    """Under `serial`, each batch's report has the earlier batches' runs again."""
    return machine["first_seen"] in (None, at)


def note(ledger: Ledger, machine: Machine, at: float, kind: str, sentence: str) -> None:
    changes = ledger["today"]["changes"].setdefault(machine["id"], [])
    changes[:] = [*changes, [at, kind, sentence]][-MOST_ENTRIES:]
