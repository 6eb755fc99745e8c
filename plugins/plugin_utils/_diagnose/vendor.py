"""What pasted output of RVS and TransferBench shows."""

from collections.abc import Mapping
from typing import Any

from ...module_utils._base.findings import Finding, by_hand, fail, ok, unknown
from ...module_utils._base.words import several
from ...module_utils._catalog import gpus as catalog
from ...module_utils._measure.vendor import guide
from ...module_utils._measure.vendor.checks import rvs, transferbench
from ...module_utils._measure.vendor.checks.common import FIND_GPU, below_floor
from ...module_utils._parse import rvs as rvs_log
from ...module_utils._parse import transferbench as transferbench_log
from ...module_utils._parse.text import clean_lines

_PASS_ALL = by_hand("setup", "Pass all that it printed. If this is all, the run was interrupted: read `sudo dmesg`.")


def rvs_findings(text: str, expect: Mapping[str, Any]) -> list[Finding]:
    if not any(mark in text for mark in ("[RESULT]", "RVS-ERROR", "(RVS)")):
        return []
    log = rvs_log.read_log(clean_lines(text))
    if not log["actions"] and not log["errors"]:
        return []
    model = catalog.by_name(expect.get("model"))
    found = list(rvs.findings(log, model and model.baseboard, log["complete"]))
    found += _too_few("RVS", len(log["gpus"]), expect)
    if not log["complete"] and not _failed(found):
        summary = "The log lacks RVS's closing table: it is cut off, or from before ROCm 7.1. It shows no failure."
        found.append(unknown(None, summary, fix=_PASS_ALL))
    passed = f"RVS passes {several(len(log['actions']), 'action')}"
    found = found or [ok(None, f"{passed}, by its own table." if log["abridged"] else f"{passed} on every GPU.")]
    return [{**finding, "check": "accept.rvs"} for finding in found]


def transferbench_findings(text: str, expect: Mapping[str, Any]) -> list[Finding]:
    if not any(mark in text for mark in ("\\DST", "+DST", "Executor: ", "TransferBench")):
        return []
    log = transferbench_log.read_log(clean_lines(text))
    if not log["tables"] and not log["errors"]:
        return []
    model = catalog.by_name(expect.get("model"))
    # A config file may hold any tests, so the guide's floors apply only to the presets.
    presets = [step for step in guide.for_model(expect.get("model")) if {"a2a", "p2p"} & set(step.arguments)]
    floors = {name: floor for step in presets for name, floor in step.floors.items()}
    figures = transferbench.figures(log, floors, guide.GUIDE, {})
    found = [*transferbench.findings(log, model and model.baseboard), *below_floor(figures)]
    devices = {name for table in log["tables"] for name in table["devices"] if name.startswith("GPU")}
    found += _too_few("TransferBench", len(devices), expect)
    if not log["complete"] and not _failed(found):
        found.append(unknown(None, "TransferBench's output is cut off.", fix=_PASS_ALL))
    if not found:
        average = "" if log["average_gb_s"] is None else f" Between GPUs it averages {log['average_gb_s']:g} GB/s."
        held = any(each["passed"] for each in figures)
        floor = " That meets the floors of AMD's guide." if held else " No floor applies to it."
        found = [ok(None, f"TransferBench shows no bad path.{average}{floor}", observed=log["average_gb_s"])]
    return [{**finding, "check": "accept.transferbench"} for finding in found]


def _too_few(tool: str, count: int, expect: Mapping[str, Any]) -> list[Finding]:
    expected = expect.get("gpus") or 0
    summary = f"{tool} shows {several(count, 'GPU')}; {expected} are expected."
    return [fail(None, summary, fix=FIND_GPU, observed=count, expected=expected)] if 0 < count < expected else []


def _failed(findings: list[Finding]) -> bool:
    return any(finding["status"] == "fail" for finding in findings)
