"""Run a request's tests in turn on this node. Ansible, detached runs and gpuops-node-check all use it."""

from __future__ import annotations

import functools
import json
import os
import shlex
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable, Optional

from .._base import process
from .._base.errors import InputError
from .._base.findings import Finding, by_hand
from .._measure.kernels.verify import verify
from .._measure.rccl.measure import measure
from .._measure.rdma.examine import examine
from .._measure.vendor import steps as vendor
from .._node.facts.node import gather
from .._node.inspect import inspect
from .._node.probe.redact import without_secrets
from .._node.verdict import is_busy
from . import result
from .request import SWEEP, Request, Test
from .result import Result, Results

EVENTS = ["gpu.count", "gpu.ras", "pcie.errors", "xgmi.links", "kernel.log", "host.memory", "rdma.errors"]
ALWAYS_NEW = {"event_window_hours": 10**6}  # so that an old event's finding does not change during the run
PATHS = ("python", "prefix")  # of the arguments
PASSED = ("pass", "warn")
UNEXPECTED = by_hand("setup", "If the message names no cause, report this to gpuops.rocm.")

RunTest = Callable[[Optional[Path]], Result]  # runs one test, given a folder for its logs


def run(
    request: Request, around: Callable[[Test, RunTest], Result] = lambda _test, run_test: run_test(None)
) -> Results:
    """Run the tests. ``around`` wraps each one, and may store its result or return a stored one."""
    node = Node(request.get("root", "/"))
    for test in request["steps"]:
        node.results[test["id"]] = around(test, functools.partial(node.run_test, test))
    return node.results


class Node:
    """Runs tests and reads the node between them, so an error counts against the test during which it happened."""

    def __init__(self, root: str) -> None:
        self.results: Results = {}
        self._root = root
        self._reading: dict[str, Any] = {}
        self._first_facts: Mapping[str, Any] = {}  # later ones may still list our own processes

    def run_test(self, test: Test, logs: Path | None) -> Result:
        before, moment = self._reading or self._read(), time.monotonic()
        self._first_facts = self._first_facts or before["facts"]
        if why := self._obstacle(test):
            return result.left_out(test, why)
        try:
            answer = self._measure(test, before["facts"], logs)
        except Exception as error:  # a bug in one test must not lose the hours spent on the others
            if logs and isinstance(error, OSError):
                raise  # the run's folder may be full
            return result.broken(test, str(error) if isinstance(error, InputError) else repr(error), UNEXPECTED)
        events = [finding for finding in self._read()["findings"] if _is_new(finding, before["findings"])]
        if test["id"] == SWEEP and answer["verdict"] == "unknown":  # a node with only PyTorch is still fit
            why = next(finding["summary"] for finding in answer["findings"] if finding["status"] == "unknown")
            answer = {**result.left_out(test, f"it could not judge the GPUs: {why.rstrip('.')}"), "measurements": {}}
        return result.of_test(test, {**answer, "events": events}, before["facts"], moment)

    def _read(self) -> dict[str, Any]:
        asked = {"root": self._root, "checks": EVENTS, "expect": ALWAYS_NEW, "history": self._reading.get("history")}
        self._reading = inspect(asked, daemon=True)
        return self._reading

    def _kernels_failed(self) -> bool:
        return any(each["kind"] == "kernels" and each["verdict"] == "fail" for each in self.results.values())

    def _obstacle(self, test: Test) -> str | None:
        if test["after"] and self.results[test["after"]]["verdict"] not in PASSED:
            return "the part before it did not pass"
        if test["kind"] == "rccl" and self._kernels_failed():
            return "the kernels have failed"
        return "the GPUs are in use" if test["kind"] == "rccl" and is_busy(self._first_facts) else None

    def _measure(self, test: Test, facts: Mapping[str, Any], logs: Path | None) -> dict[str, Any]:
        arguments = {name: _as_path(value) if name in PATHS else value for name, value in test["arguments"].items()}
        if test["kind"] == "vendor" and logs:
            answer = vendor.run(result.vendor_step(test), facts, logs)
            return {**answer, "verdict": answer["status"].replace("not_run", "unknown")}
        if test["kind"] == "kernels":
            answer = verify(arguments, functools.partial(gather, self._root))
        elif test["kind"] == "rdma":
            skip = arguments["skip"] + ["rdma.gpu_direct"] * self._kernels_failed()
            answer = examine(facts, arguments.get("image"), arguments.get("engine"), skip)
        else:
            answer = measure(arguments, gather, functools.partial(_log, logs / "output.txt") if logs else None)
        if logs:
            (logs / "result.json").write_text(json.dumps(answer, indent=1))
        return answer


def _as_path(given: Any) -> Any:
    return given and os.path.expanduser(os.path.expandvars(given))


def _is_new(finding: Finding, earlier: list[Finding]) -> bool:
    def is_same(old: Finding) -> bool:
        then, now = old.get("event"), finding.get("event")
        if then and now and then["mark"] is not None and now["mark"] is not None:
            return then["name"] == now["name"] and now["mark"] <= then["mark"] + now["slack"]
        return bool(old["summary"] == finding["summary"])

    alike = (old for old in earlier if (old["check"], old["subject"]) == (finding["check"], finding["subject"]))
    return finding["status"] in ("warn", "fail") and not any(map(is_same, alike))


def _log(path: Path, argv: list[str], env: Mapping[str, str], ended: process.Result) -> None:
    words = shlex.join([*(f"{name}={value}" for name, value in env.items()), *argv])
    with open(path, "a", encoding="utf-8") as stream:
        stream.write(f"$ {without_secrets(words)}\n{ended.stdout}{ended.stderr}\n")
