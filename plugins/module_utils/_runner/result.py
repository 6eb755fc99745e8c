"""A result: what one test found, on which parts, and when. So "did not run" is never read as "passed"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypedDict, cast

from .._base.findings import Finding, Fix, ok, unknown
from .._measure.vendor.guide import Step, for_model
from .request import FABRIC, FULL, READ, Test

# For each kind of test: the check that reports its failure to run, and its name in that finding.
KINDS = {
    "kernels": ("compute.exact", "The kernels"),
    "rdma": ("rdma.gpu_direct", "The tests of RDMA on the node"),
    "rccl": ("rccl.correct", "rccl-tests"),
    "vendor": ("", "A step of AMD's guide"),
    FABRIC: ("collective.correct", "The tests across nodes"),
}


class System(TypedDict):
    serials: dict[str, str | None]  # by bus address
    vbios: list[str]
    driver: str | None
    rocm: str | None
    kernel: str | None


class Result(TypedDict, total=False):
    kind: str
    level: str
    verdict: str
    findings: list[Finding]
    not_run: str  # why it was left out
    parts: list[str]  # the GPUs, ports and links that it ran on
    system: System  # what the node was made of
    boot_id: str | None
    moment: float  # when it began, in seconds since that boot
    events: list[Finding]  # what the node counted or logged meanwhile
    measurements: dict[str, Any]
    ran_with: dict[str, str]  # the kernels' back end, Python and image
    members: list[str]  # of a test across nodes
    reached: dict[str, float]  # its rates, by the names that a finding's ``least`` uses
    # The rest is kept by a detached run.
    arguments: dict[str, Any]
    started: float
    ended: float
    age_s: float
    reboots: int
    logs: Any
    summary: str
    command: Any
    version: str | None
    figures: list[Any]


Results = dict[str, Result]  # by the test's id, in the order of the request


def system(facts: Mapping[str, Any]) -> System:
    return System(
        serials={gpu["bdf"]: gpu["serial"] for gpu in facts["gpus"]},
        vbios=sorted({gpu["vbios"] for gpu in facts["gpus"] if gpu["vbios"]}),
        driver=facts["driver"]["version"],
        rocm=facts["rocm"]["version"],
        kernel=facts["host"]["kernel"],
    )


def has_other_gpus(result: Result, now: System) -> bool:
    """Whether a GPU was put in after the test. One that has gone since is for other checks to fail."""
    then = result["system"]["serials"] if "system" in result else now["serials"]
    return any(serial and serial != then.get(bdf) for bdf, serial in now["serials"].items())


def usable_gpus(facts: Mapping[str, Any]) -> list[str]:
    return [gpu["bdf"] for gpu in facts.get("gpus", ()) if gpu["partitions"]]


def port_name(port: Mapping[str, Any]) -> str:
    return f"{port['device']}:{port['port']}"


def link_name(peer: str, port: str = "") -> str:
    """A link as a part: the path to a peer, or one rail of that."""
    return f"{port} <-> {peer}".strip()


def vendor_step(test: Test) -> Step:
    return next(step for step in for_model(test["arguments"]["model"]) if step.id == test["id"])


def check_of(test: Test) -> str:
    """The check that reports on the test as a whole."""
    return f"accept.{vendor_step(test).tool}" if test["kind"] == "vendor" else KINDS[test["kind"]][0]


def of_reading(answer: Mapping[str, Any]) -> Result:
    """The checks of the level quick, from what ``inspect`` returned."""
    facts = answer.get("facts") or {}
    ports = [port_name(port) for port in facts.get("rdma_ports", ()) if port["fabric"]]
    return Result(
        kind=READ,
        level="quick",
        findings=answer.get("findings", []),
        parts=[*usable_gpus(facts), *ports],
        boot_id=facts.get("host", {}).get("boot_id"),
        moment=answer.get("moment", 0),
    )


def of_test(test: Test, answer: Mapping[str, Any], facts: Mapping[str, Any], moment: float) -> Result:
    """``answer`` is what the test's own code returned, and ``facts`` were read before it began."""
    devices = {gpu["bdf"]: len(gpu["partitions"]) for gpu in facts["gpus"] if gpu["partitions"]}
    found = {**answer, "system": system(facts), "boot_id": facts["host"]["boot_id"]}
    return completed(test, found, devices, moment)


def completed(test: Test, answer: Mapping[str, Any], devices: Mapping[str, int], moment: float) -> Result:
    """``devices`` has the number of partitions of each GPU that the test could have used."""
    kind, findings = test["kind"], answer["findings"]
    level = test["arguments"].get("level", "standard")
    if kind == "vendor":
        step = vendor_step(test)
        level = "standard" if step.short else FULL
        if answer["verdict"] == "pass":
            findings = [{**ok(None, f"{step.title}: {answer['summary']}"), "check": check_of(test)}]
    parts = _parts(kind, answer.get("measurements") or {}, devices)
    return cast(
        Result, {**answer, "kind": kind, "level": level, "findings": findings, "parts": parts, "moment": moment}
    )


def _parts(kind: str, measured: Mapping[str, Any], devices: Mapping[str, int]) -> list[str]:
    if kind == "kernels":
        tested = measured.get("gpus", {})
        return [bdf for bdf, count in devices.items() if bdf in tested and tested[bdf]["partitions"] >= count]
    if kind == "rdma":
        paths = [part for bdf, path in measured.get("gpu_direct", {}).items() for part in (bdf, path["port"])]
        return [*paths, *(port for port in measured.get("cables", ()) if port not in paths)]
    if kind == "rccl":
        return list(devices) if measured.get("gpus", 0) >= sum(devices.values()) else []
    if kind == FABRIC:
        rails = {"": measured.get("pairs", ()), **measured.get("rails", {})}
        links = [link_name(pair["peer"], port) for port, pairs in rails.items() for pair in pairs]
        return [*(port for port, pairs in rails.items() if port and pairs), *links]
    return list(devices)


def left_out(test: Test, why: str) -> Result:
    """The result of a test that does not apply here, or that could only repeat another test's failure."""
    return Result(kind=test["kind"], level="standard", verdict="unknown", findings=[], parts=[], not_run=why)


def broken(test: Test, why: str, fix: Fix | None = None) -> Result:
    """The result of a test that should have run, and did not."""
    summary = f"{KINDS[test['kind']][1]} did not run: {why.rstrip('.')}."
    finding = {**unknown(None, summary, fix=fix), "check": check_of(test)}
    return Result(kind=test["kind"], level="standard", verdict="unknown", findings=[finding], parts=[])
