"""What a judged host changes in its record, beside its faults: its findings, versions, parts and figures."""

from collections.abc import Iterator

from ...module_utils._base.findings import Finding, Fix
from ...module_utils._base.words import one_line
from ...module_utils._node import verdict
from ...module_utils._runner.report import Host
from ...module_utils._runner.result import port_name
from .._gate.fleet import usual
from .._gate.fleet.figures import NODE, Figure
from .._gate.fleet.losses import PARTS
from .._gate.fleet.profile import Profile
from .._gate.result import HostRun
from . import repairs, standing
from .records import DAY_S, MOST_ENTRIES, Growth, Ledger, Machine, boot_of, note

KEPT_KEYS = ("check", "status", "subject", "summary", "waiver", *Fix._fields)
CORRECTED = "corrected_errors"
GROWTH_DAYS = 90  # a GPU's count of new corrected errors starts afresh after so long with none


def key(finding: Finding) -> tuple[str, str | None, str]:
    return finding["check"], finding["subject"], finding["status"]


def conclude(ledger: Ledger, machine: Machine, run: HostRun, host: Host) -> None:
    at = run.at
    if run.profile:
        _keep_growth(machine, run)
        if not machine["first_seen"]:
            machine["first_seen"] = at
            note(ledger, machine, at, "first", "It was seen for the first time.")
        _keep_profile(ledger, machine, run, run.profile, "cpu" not in host["labels"], at)
        machine["labels"], machine["moment"] = host["labels"], run.reading.get("moment", 0)
        machine["slots"].update((gpu["bdf"], gpu["slot"]) for gpu in run.facts["gpus"] if gpu["slot"])
        machine["slots"].update((port_name(port), port["slot"]) for port in run.facts["rdma_ports"] if port["slot"])
        machine["can_load"] = run.settings["rocm_root"] == "/" or run.settings["__on_cpu"]
        machine["slurm"] |= "slurmd" in run.facts["host"]["memlock"]
    if not run.by_node:
        machine["strict"], machine["busy"] = run.settings["validate_strict"], verdict.is_busy(run.facts)
    _keep_findings(machine, run, host)
    standing.refresh(ledger, machine, at)
    if host["fit"] and host["level"] != "quick" and not run.by_node:
        repairs.note_proven(ledger, machine, at)
    machine["seen"], machine["written"] = max(at, machine["seen"] * run.by_node), ledger["number"]


def _keep_findings(machine: Machine, run: HostRun, host: Host) -> None:
    """Store the findings that are not faults.

    A load test's warning stays visible until that test runs again, but no longer affects the verdict.
    """
    since = {key(finding): finding["since"] for finding in machine["findings"]}
    found = [
        {**{name: finding[name] for name in KEPT_KEYS if name in finding}, "since": since.get(key(finding), run.at)}
        for finding in host["findings"]
        if finding["status"] != "pass" and "fault" not in finding
    ]
    # the node's own check sees no login, image or fabric, so it only replaces findings that blame the node
    if run.by_node:
        ran = {finding["check"] for finding in host["findings"]}
        others = [old for old in machine["findings"] if old.get("blame") != "node" or old["check"] not in ran]
        machine["findings"] = [*others, *(each for each in found if each.get("blame") == "node")][:MOST_ENTRIES]
        return
    earlier = [old for old in machine["findings"] if (old["status"], old.get("blame")) == ("warn", "node")]
    if earlier and run.facts:
        ran = {finding["check"] for finding in host["findings"]}
        earlier = [
            old
            for old in earlier
            if host["level"] == "quick" and old["check"] not in ran and verdict.is_load_check(old)
        ]
    found.sort(key=lambda finding: not verdict.unfit_findings([finding], machine["strict"], machine["busy"]))
    machine["findings"] = [*found, *({**old, "earlier": True} for old in earlier)][:MOST_ENTRIES]


def _keep_growth(machine: Machine, run: HostRun) -> None:
    """Add up each GPU's new corrected errors. The driver's counts restart at each boot."""
    for gpu in run.facts["gpus"]:
        count = gpu["ras"]["correctable"] if gpu["ras"] and not gpu["ras"]["unreadable"] else 0
        name, boot = machine["serials"].get(gpu["bdf"], gpu["bdf"]), boot_of(machine)
        if not count:
            if name in machine["corrected"] and not machine["corrected"][name]["gained"]:
                del machine["corrected"][name]
            continue
        old = machine["corrected"].get(name) or Growth(boot=boot, count=0, gained=0, since=0, at=0)
        if not machine["first_seen"] or old["count"] < 0:  # there is nothing to compare with
            old = Growth(boot=boot, count=count, gained=0, since=0, at=0)
        gained = max(0, count - old["count"]) if old["boot"] == boot else count
        if gained and run.at - old["at"] > GROWTH_DAYS * DAY_S:
            old.update({"gained": 0, "since": machine["seen"]})
        at = run.at if gained else old["at"]
        machine["corrected"][name] = Growth(
            boot=boot, count=count, gained=old["gained"] + gained, since=old["since"], at=at
        )


def _keep_profile(ledger: Ledger, machine: Machine, run: HostRun, profile: Profile, on_gpus: bool, at: float) -> None:
    last, speeds = machine["profile"], profile["speeds"] if on_gpus else None
    changed = False
    for name, value in profile["traits"].items():
        if last and last["traits"].get(name, value) != value:
            note(ledger, machine, at, "version", f"The {name} went from {last['traits'][name]} to {value}.")
            changed = True
    for part in PARTS:
        now = profile[part]
        if now is not None and len(now) >= len(machine["had"].get(part, ())):
            machine["had"][part] = now
            if len(now) > machine["accepted"].get(part, len(now)):
                del machine["accepted"][part]
    if speeds and speeds["figures"]:
        if machine["measured"] != at:
            usual.learn(machine["usual"], [Figure(*fields) for fields in speeds["figures"]], speeds["software"])
        machine["measured"] = at
    else:
        speeds = last["speeds"] if last and not changed else None
    if last and run.by_node:  # the node's own check does not look up the switches
        profile = {**last, **profile}
    machine["profile"], machine["profiled"] = {**profile, "speeds": speeds}, at
    machine["stated"] = machine["stated"] if run.by_node else list(run.settings["rocm_expect"])
    ledger["today"]["figures"].setdefault(machine["id"], {}).update(_trend(machine, run, profile, on_gpus))


def _trend(machine: Machine, run: HostRun, profile: Profile, on_gpus: bool) -> Iterator[tuple[str, float]]:
    """The day's last value of each figure, as GPU|FIGURE|BACK END. A GPU goes by its serial, where it has one."""
    names = {bdf: one_line(serial) for bdf, serial in machine["serials"].items()}
    for gpu in run.facts["gpus"]:
        if gpu["ras"] and not gpu["ras"]["unreadable"]:
            yield f"{names.get(gpu['bdf'], gpu['bdf'])}|{CORRECTED}|", gpu["ras"]["correctable"]
    if on_gpus and profile["speeds"]:
        backend = "native" if run.measurements["kernels"]["backend"] == "native" else "torch"
        for figure in (Figure(*fields) for fields in profile["speeds"]["figures"]):
            if figure.subject != NODE:
                yield f"{names.get(figure.subject, figure.subject)}|{figure.name}|{backend}", figure.value
