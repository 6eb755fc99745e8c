"""A machine's open faults as findings, and the verdict that follows from them."""

from ...module_utils._base.findings import Finding, Fix, by_hand, fail, no_action, with_fix
from ...module_utils._node import verdict
from ...module_utils._runner.report import date
from . import faults
from .proof import is_reboot_due
from .records import MOST_ENTRIES, Change, Fault, Ledger, Machine, note, when

MOST_UNSENT_CHANGES = 10
TICKET = "It keeps coming back. Run the playbook repair, which writes a ticket for the provider."


def is_excused(fault: Fault, at: float) -> bool:
    return fault["ignored"] or bool(fault["waiver"] and fault["waiver"]["until"] >= date(at))


def blocking(machine: Machine, at: float) -> list[Fault]:
    return [fault for fault in faults.open_faults(machine) if not is_excused(fault, at)]


def settled(machine: Machine, at: float) -> list[str]:
    """The checks that have had faults, but have no blocking fault now."""
    counting = {fault["finding"]["check"] for fault in blocking(machine, at)}
    return sorted({fault["finding"]["check"] for fault in machine["faults"]} - counting)


def with_fault(finding: Finding, fault: Fault) -> Finding:
    """The finding with its open fault attached, and with the fix that a hold or an incident calls for."""
    own = fault["finding"]
    if fault["held"] and own["check"] != faults.HISTORY:  # reboots may have been planned, and their own fix says so
        advice = f"Send the provider its ticket: {fault['ticket']}" if fault["ticket"] else TICKET
        finding = with_fix(finding, Fix(own["blame"], "replace", advice))
    elif fault["shared"] and not fault["held"]:
        fix = Fix.of({**finding, "fix": ""})
        fix = by_hand("shared", "") if fix.action == "replace" else fix._replace(blame="shared")
        finding = with_fix(finding, fix.after(f"{fault['shared']} nodes fail alike, so look for what they share."))
    about = {key: fault[key] for key in ("kind", "test", "level", "held", "ticket")}
    return {**finding, "fault": {"check": own["check"], **about}}


def as_finding(fault: Fault, machine: Machine, at: float) -> Finding:
    """An open fault as a finding, built only from its record."""
    own = fault["finding"]
    is_over = fault["mended"] or (fault["kind"] == "event" and not fault["shows"])
    if is_over and not is_reboot_due(fault, machine):
        fix = no_action(own["blame"], "")
    else:
        fix = Fix.of({**own, "fix": ""})._replace(ledger_reason=own.get("ledger_reason", ""))
    finding = {**fail(own["subject"], own["summary"], fix=fix, observed=own["observed"]), "check": own["check"]}
    if "seed" in own:
        finding["seed"] = own["seed"]
    if fault["waiver"]:
        finding = _waived(finding, fault["waiver"], at)
    return with_fault(finding, fault)


def recalled(fault: Fault, machine: Machine, at: float) -> Finding:
    """The finding of host.history for an open fault that this run does not show."""
    finding = as_finding(fault, machine, at)
    check, summary, last = finding["check"], finding["summary"], when(faults.last_seen(fault))
    if not fault["seen"]:  # a replacement GPU that has not been tested yet
        lead = ""
    elif fault["held"] == "repeat":
        lead = f"It keeps having faults. The last, of {check} on {last}: "
    elif fault["held"] or fault["kind"] == "event":
        lead = f"A fault of {check} on {last} is still open: "
    else:
        lead = f"{check} failed on {last}, and has not passed since: "
    return {**finding, "check": faults.HISTORY, "summary": lead + summary}


def _waived(finding: Finding, waiver: dict[str, str], at: float) -> Finding:
    plain = {key: value for key, value in finding.items() if key != "waiver"}
    if waiver["until"] < date(at):
        return {
            **plain,
            "status": waiver["status"],
            "summary": f"{plain['summary']} Its waiver ended on {waiver['until']}.",
        }
    return {**plain, "status": "warn", "waiver": waiver}


def last_findings(machine: Machine, at: float) -> list[Finding]:
    """The last run's findings that are not faults. ``earlier`` marks one from a test that the last run left out."""
    return [_waived(each, each["waiver"], at) if "waiver" in each else each for each in machine["findings"]]


def findings(machine: Machine, at: float) -> list[Finding]:
    """The findings that decide the machine's verdict."""
    own = [as_finding(fault, machine, at) for fault in faults.open_faults(machine) if not fault["ignored"]]
    return own + [each for each in last_findings(machine, at) if not each.get("earlier")]


def state(machine: Machine, at: float) -> verdict.State:
    return verdict.state(findings(machine, at), machine["strict"], machine["busy"])


def refresh(ledger: Ledger, machine: Machine, at: float) -> None:
    """Recompute the machine's state, and record a change between fit and unfit."""
    own = findings(machine, at)
    sick = verdict.unfit_findings(own, machine["strict"], machine["busy"])
    if bool(sick) != (machine["state"] == "unfit"):
        note(ledger, machine, at, "state", f"It turned unfit: {sick[0]['summary']}" if sick else "It is fit again.")
        machine["since"] = at
        change = Change(at=at, state="fit", check=None, summary="It is fit again.")
        if sick:
            change.update({"state": "unfit", "check": sick[0]["check"], "summary": sick[0]["summary"]})
        machine["untold"] = [*machine["untold"], change][-MOST_UNSENT_CHANGES:]
        if any(map(verdict.is_node_fault, sick)):
            machine["became_unfit_at"] = [*machine["became_unfit_at"], at][-MOST_ENTRIES:]
    machine["state"] = verdict.state(own, machine["strict"], machine["busy"])
