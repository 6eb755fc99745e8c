"""The way back into service: what will close each open fault, and the one command that does it."""

import functools
import shlex
from collections.abc import Mapping
from typing import Any, TypedDict

from ...module_utils._base.findings import Finding, for_host, playbook_of
from ...module_utils._runner.request import FABRIC, FULL, READ, rank
from ...module_utils._runner.result import KINDS
from .._gate.fabric.rates import UNDER_LOAD
from .._run.command_line import variables_as_typed
from .._run.commands import Start
from . import faults, standing
from .proof import is_reboot_due
from .records import Fault, Machine, boot_of

GATE_TESTS = {READ, faults.JOB, *KINDS} - {"vendor"}  # the others are steps of accept


class Way(TypedDict):
    closes: str  # a sentence
    command: str
    partners: list[str]  # the other hosts of the command


def _needs_validate_mended(fault: Fault, machine: Machine) -> bool:
    """Whether closing the fault takes validate_mended: no check can see a new cable, riser or DIMM."""
    if fault["held"]:
        return not faults.needs_new_gpu(fault)
    if fault["test"] not in GATE_TESTS:
        return True  # else accept would keep the step's result
    is_over = fault["mended"] or fault["test"] == faults.JOB or is_reboot_due(fault, machine)
    return faults.has_mark(fault["finding"]) and not is_over and boot_of(machine) in fault["seen"]


def _level(fault: Fault) -> str:
    if UNDER_LOAD in fault["finding"].get("least", ()):
        return "burn_in"
    return "standard" if fault["kind"] == "event" else fault["level"]


def _sentence(fault: Fault, machine: Machine) -> str:
    where = f" on {' and '.join(fault['parts'])}" if fault["parts"] and "<->" not in fault["parts"][-1] else ""
    what = "the level standard" if fault["kind"] == "event" else fault["finding"]["check"]
    where += f" with validate_seed={fault['finding']['seed']}" if "seed" in fault["finding"] else ""
    for name, least in fault["finding"].get("least", {}).items():
        where += f" at {least:.3g} {name.split()[0]} or more" if least and "/s" in name else ""
    first = []
    if fault["held"] and faults.needs_new_gpu(fault):
        first.append("the GPU is replaced")
    elif _needs_validate_mended(fault, machine):
        first.append("you say that it is mended (validate_mended)")
    if is_reboot_due(fault, machine) and not (fault["held"] and faults.needs_new_gpu(fault)):
        first.append("the node has rebooted")
    return f"It closes when {''.join(f'{each}, and ' for each in first)}{what} passes{where}."


class Guide:
    def __init__(self, members: Mapping[str, Machine], start: Start, at: float) -> None:
        """``members`` are the inventory's machines, by name."""
        self._members, self._start, self._at = members, start, at

    def of(self, name: str, machine: Machine, fault: Fault) -> Way:
        """How to close the fault. The command also covers the node's other faults that the same playbook closes."""
        if fault["kind"] != "state" and not machine["can_load"]:
            words = "Under rocm_root no test can run, so it closes only when you clear it."
            return Way(closes=words, command=ledger_command(self._start, name, "clear", "It is mended"), partners=[])
        by_gate = fault["test"] in GATE_TESTS
        others = standing.blocking(machine, self._at)
        together = [each for each in [fault, *others] if (each["test"] in GATE_TESTS) == by_gate]
        together = [each for each in together if each["kind"] == "state" or machine["can_load"]]
        level = max(map(_level, together), key=rank)
        variables: dict[str, Any] = {"rocm_level": level} if by_gate and level != FULL else {}
        for each in together:
            variables.update(each["overrides"])
        if skips := [each["overrides"]["validate_skip"] for each in together if "validate_skip" in each["overrides"]]:
            variables["validate_skip"] = [pattern for pattern in skips[0] if all(pattern in own for own in skips)]
        if any(_needs_validate_mended(each, machine) for each in together):
            variables["validate_mended"] = name
        peers = [part.rpartition("<-> ")[2] for each in together for part in each["parts"] if "<->" in part]
        partners = self._partners(name, machine, together, [peer for peer in peers if peer in self._members])
        if peers and len(partners) > 1:
            variables["fabric_all_pairs"] = "true"
        # A switch takes one run for all its nodes.
        is_switch_fault = any(each["finding"]["check"] == "fabric.switch" for each in together)
        options = [] if is_switch_fault else ["-l", ",".join([name, *partners])]
        options += ["-e", variables_as_typed(variables)] if variables else []
        command = f"{self._start('validate' if by_gate else 'accept').without(variables)} {shlex.join(options)}"
        return Way(closes=_sentence(fault, machine), command=command, partners=partners)

    def _partners(self, name: str, machine: Machine, own: list[Fault], peers: list[str]) -> list[str]:
        def partners_needed(fault: Fault) -> int:
            if fault["finding"]["check"] == "fleet.outlier":  # an outlier needs two peers to compare with
                return 0 if fault["parts"] and len(machine["had"].get("gpus", ())) > 2 else 2
            has_port = fault["kind"] == "event" and not all(map(faults.is_gpu, fault["parts"]))
            return int(fault["test"] == FABRIC or has_port)

        found, count = list(dict.fromkeys(peers)), max(map(partners_needed, own))
        if len(found) < count:
            like = self._candidates.get(machine["profile"] and machine["profile"]["model"], [])
            others = [other for other in like[: count + 3] if other != name and other not in found]
            found += others[: count - len(found)]
        return found

    @functools.cached_property
    def _candidates(self) -> dict[str | None, list[str]]:
        """The possible partners by model, best first: idle and fit nodes, then those with only fabric faults."""

        def preference(item: tuple[str, Machine]) -> tuple[bool, bool, str]:
            name, machine = item
            is_sick = any(fault["test"] != FABRIC for fault in standing.blocking(machine, self._at))
            return machine["state"] != "fit" or machine["busy"], is_sick, name

        found: dict[str | None, list[str]] = {}
        for name, machine in sorted(self._members.items(), key=preference):
            found.setdefault(machine["profile"] and machine["profile"]["model"], []).append(name)
        return found


def ledger_command(start: Start, hosts: str, action: str, reason: str) -> str:
    words = ["-l", hosts, "-e", f"ledger_action={action}", "-e", f'ledger_reason="{reason}"']
    return f"{start('ledger')} {shlex.join(words)}"


def with_command(finding: Finding, host: str, start: Start) -> Finding:
    """The finding, with a fix that this user can paste."""
    if "ledger_reason" in finding:
        command = ledger_command(start, host, "accept", finding["ledger_reason"])
        return {**finding, "command": command, "fix": f"{finding['advice']} {command}"}
    return for_host(finding, host, *start(playbook_of(finding["role"]))) if "role" in finding else finding
