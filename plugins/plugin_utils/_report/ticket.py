"""A ticket to paste to the provider: plain text that stands alone."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...module_utils._base import files
from ...module_utils._base.findings import Finding
from ...module_utils._base.words import listed, one_line, several
from ...module_utils._node.verdict import is_node_fault
from ...module_utils._runner.result import port_name
from .._ledger import faults, standing
from .._ledger.records import Fault, Machine, when
from .summary import LABELS

VERSIONS = ("driver", "ROCm version", "kernel", "VBIOS", "GPU firmware", "RDMA adapter firmware")


def is_cause(finding: Finding) -> bool:
    """Whether a finding is a reason for a ticket. A fault that only waits for its test is not."""
    return is_node_fault(finding) and finding["action"] != "none"


def own_faults(machine: Machine, now: float) -> list[Fault]:
    """The open faults that a ticket may be written for."""
    return [fault for fault in standing.blocking(machine, now) if is_cause(standing.as_finding(fault, machine, now))]


def write(
    machine: Machine,
    own: list[Fault],
    facts: Mapping[str, Any],
    why: Sequence[str],
    folder: str,
    bundle: str | None,
    now: float,
) -> str:
    """Write the ticket for the faults ``own``, which it then holds open, and return its path.

    ``facts`` are empty where the node has not answered, and ``why`` has the opening lines.
    """
    path = str(Path(folder, f"ticket-{quote(machine['name'], safe='')[-200:]}.txt"))
    model = (machine["profile"] and machine["profile"]["model"]) or "GPU"
    lines = [
        f"Subject: {machine['name']} ({model}) has a fault that we cannot repair",
        *("", *why, ""),
        f"Request: {_request(own)} Then tell us what was changed.",
        "",
        *_server(machine, facts, now),
        *_parts(machine, own, facts, model),
        *_evidence(machine, own),
        *("", f"Support bundle, to attach: {bundle or 'none could be collected'}"),
    ]
    files.write(path, "".join(f"{one_line(line)}\n" for line in lines))
    faults.hold_for_ticket(own, path)
    return path


def _faulty_parts(own: list[Fault]) -> list[str]:
    return list(dict.fromkeys(part for fault in own for part in fault["parts"] if "<->" not in part))


def _request(own: list[Fault]) -> str:
    worn = [fault for fault in own if fault["finding"]["action"] == "replace" or fault["held"] == "repeat"]
    replace = list(filter(faults.is_gpu, _faulty_parts(worn)))
    gpus = [part for part in _faulty_parts(own) if faults.is_gpu(part) and part not in replace]
    ports = [part for part in _faulty_parts(own) if not faults.is_gpu(part)]
    asked = [
        *([f"replace the GPU at {listed(replace, 8)}"] if replace else []),
        *([f"check the GPU at {listed(gpus, 8)}, with its slot, power and cooling"] if gpus else []),
        *([f"check the cable, the switch port and the adapter of {listed(ports, 8)}"] if ports else []),
    ]
    return f"Please {'; and '.join(asked) or 'find and mend the cause of what follows, or replace the server'}."


def _details(**known: object) -> str:
    return "".join(f", {name.replace('_', ' ')} {value}" for name, value in known.items() if value)


def _server(machine: Machine, facts: Mapping[str, Any], now: float) -> Iterator[str]:
    host = facts.get("host", {})
    yield from (f"Note: {LABELS[label]}." for label in machine["labels"])
    product = " ".join(filter(None, [host.get("vendor"), host.get("product")]))
    yield f"Host: {machine['name']}" + (f" ({product})" if product else "")
    yield f"Chassis serial: {host.get('serial') or 'not read; as root, see /sys/class/dmi/id/product_serial'}"
    yield from [f"Unfit since: {when(machine['since'])}"] if machine["state"] == "unfit" else []
    yield f"Written: {when(now)}"
    traits = machine["profile"]["traits"] if machine["profile"] else {}
    yield from (f"{name[0].upper()}{name[1:]}: {traits[name]}" for name in VERSIONS if name in traits)


def _parts(machine: Machine, own: list[Fault], facts: Mapping[str, Any], model: str) -> Iterator[str]:
    named = _faulty_parts(own)
    ports = {port_name(port): port for port in facts.get("rdma_ports", ())}
    for part in named:
        if faults.is_gpu(part):
            serial = machine["serials"].get(part, "not shown by the driver")
            yield f"GPU: {part}, {model}, serial {serial}{_details(slot=machine['slots'].get(part))}"
        else:
            port = ports.get(part, {})
            place = {
                "at": (port.get("pcie") or {}).get("bdf"),
                "slot": machine["slots"].get(part),
                "interface": port.get("interface"),
            }
            ids = {"board": port.get("board_id"), "GUID": port.get("guid"), "firmware": port.get("firmware")}
            yield f"Adapter: port {part}{_details(**place, **ids)}"
    others = [f"{bdf} {serial}" for bdf, serial in machine["serials"].items() if bdf not in named]
    if others and (not named or any(map(faults.is_gpu, named))):
        yield f"Its other GPUs' serials: {', '.join(others)}"


def _evidence(machine: Machine, own: list[Fault]) -> Iterator[str]:
    yield from ("", "Evidence") if own else ()
    for fault in own:
        finding = fault["finding"]
        yield f"- Since {when(fault['first'])}, {finding['check']}: {finding['summary']}"
        if finding["check"] == "kernel.log":
            boots = f"{several(len(fault['seen']), 'boot')} ({listed(fault['seen'])})"
            yield f"  Kernel log, in {boots}: {finding['observed']}"
    if earlier := [fault for fault in faults.counted(machine, 0) if fault["closed"]]:
        yield from ("", "Earlier hardware faults")
        yield from (f"- {when(fault['first'])}: {fault['finding']['summary']}" for fault in earlier)
    attempts = machine["repair"].get("attempts", ())
    yield from ("", "What was tried")
    yield from (f"- {when(each['at'])}: {each['what']}. {each['result']}" for each in attempts)
    yield from [] if attempts else ["- No repair has been tried."]
