"""One call of ``rccl_test``: choose the GPUs, run the program, try again where that narrows the cause, and judge."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ..._base import process
from ..._base.findings import by_hand, verdict
from ..._catalog import gpus as catalog
from ..._catalog.gpus import VISIBILITY
from ..._catalog.rccl import rccl_variables
from ..._containers.engines import CANNOT_START, UnavailableError
from ..._node import expectations
from ..._parse.rccl_tests import parse_runs
from ..fabric.jobs import fabric_variables
from . import checks, locate, request

Gpus = Sequence[Mapping[str, Any]]

INHERITED = ("NCCL_", "RCCL_", "HSA_", *VISIBILITY)  # a container gets what a program on the host would
SHOW_WARNINGS = {"NCCL_DEBUG": "WARN"}  # or RCCL does not say why it fails


def measure(
    arguments: Mapping[str, Any],
    gather: Callable[[], Mapping[str, Any]],
    keep: Callable[[list[str], Mapping[str, str], process.Result], object] | None = None,
) -> dict[str, Any]:
    """The module's result. ``gather`` reads the node's facts, and ``keep`` gets each command with its raw output."""
    asked, images = request.Request.of(arguments), request.images(arguments["image"])
    run = checks.Run(None, expectations.parse(arguments["expect"]))
    env = {**{name: value for name, value in os.environ.items() if name.startswith(INHERITED)}, **asked.env}
    try:
        if os.path.normpath(arguments["root"]) != "/":
            raise UnavailableError(
                "Nothing is run under a root other than /.", by_hand("setup", "Run this on the node itself.")
            )
        facts = gather()
        gpus, env = facts["gpus"], {**_defaults(facts), **env}
        count = _count(gpus, env, asked.gpus)
        where = (arguments["binary"], arguments["prefix"], images, arguments["engine"])
        program = locate.find(arguments["collective"], *where)
    except UnavailableError as error:
        return _result(run._replace(obstacle=(error.summary, error.fix)), None, [])
    whole = sum(len(gpu["partitions"]) or (1 if gpu.get("hidden") else 0) for gpu in gpus)  # a minimum needs them all
    run = run._replace(model=_model(gpus), node_gpus=whole or None)

    def attempt(**more: str) -> checks.Run:
        ended = program.run(asked.flags(count), asked.timeout, {**env, **more})
        if keep:
            keep([program.path, *asked.flags(count)], {**env, **more}, ended)
        return outcome(run, ended, asked.timeout)

    first = attempt()
    if checks.is_faulty(first):
        if count > 1 and env.get("NCCL_P2P_DISABLE", "0") == "0":
            first = first._replace(passes_without_p2p=_status(attempt(NCCL_P2P_DISABLE="1"), "rccl.correct") == "pass")
    elif _status(first, "rccl.bandwidth") == "fail":
        second = attempt()  # one slow figure may be transient
        if checks.is_faulty(second) or _status(second, "rccl.bandwidth") == "pass":
            first = second
    return _result(first, program, asked.flags(count))


def _defaults(facts: Mapping[str, Any]) -> dict[str, str]:
    """RCCL's default variables for this node. Values that the node's files give to jobs take precedence."""
    stated = {name: value for name, value in facts.get("variables", {}).items() if name.startswith(("NCCL_", "HSA_"))}
    return {**SHOW_WARNINGS, **rccl_variables(facts["gpus"]), **fabric_variables(), **stated}


def _count(gpus: Gpus, env: Mapping[str, str], wanted: int | None) -> int:
    """How many devices to use. Each partition is one."""
    chosen = [len([word for word in env[name].split(",") if word.strip()]) for name in VISIBILITY if env.get(name)]
    busy = [gpu["bdf"] for gpu in gpus if gpu.get("holders")]
    if busy and not chosen:
        summary = f"rccl-tests was not run, because a process is using {', '.join(busy)}."
        raise UnavailableError(
            summary, by_hand("job", "Run it when the node is idle, or choose free GPUs with ROCR_VISIBLE_DEVICES.")
        )
    count = wanted or min([sum(len(gpu["partitions"]) for gpu in gpus), *chosen])
    if not count:
        raise UnavailableError(
            "There is no AMD GPU to run rccl-tests on.", by_hand("setup", "See gpu.count and gpu.visibility.")
        )
    return count


def _model(gpus: Gpus) -> catalog.Model | None:
    models = {catalog.by_id(gpu["device_id"]) for gpu in gpus}
    model = models.pop() if len(models) == 1 else None
    partitioned = any(len(gpu["partitions"]) > 1 for gpu in gpus)
    return model._replace(all_reduce_gb_s=None) if model and partitioned else model


def outcome(run: checks.Run, result: process.Result, timeout: int) -> checks.Run:
    table = next(iter(parse_runs(f"{result.stdout}\n{result.stderr}")), None)
    last_line = result.stderr.strip().rpartition("\n")[2][:300]
    if table is None and result.rc == 0:
        return run._replace(
            obstacle=("The program printed no table.", by_hand("setup", "Point rccl_tests_binary at rccl-tests."))
        )
    if table is None and result.rc in CANNOT_START:
        fix = by_hand("setup", "Fix what the message names. For a library, set LD_LIBRARY_PATH in rccl_tests_env.")
        return run._replace(obstacle=(f"rccl-tests could not start: {last_line}", fix))
    return run._replace(table=table, ending=_ending(result.rc, table, timeout), last_line=last_line)


def _ending(rc: int | None, table: Mapping[str, Any] | None, timeout: int) -> str | None:
    if rc is None:
        return f"had not ended in {timeout} s (rccl_tests_timeout), and was stopped"
    if rc < 0:
        return f"died ({signal.strsignal(-rc)})"
    if rc:
        return f"exited with status {rc}"
    return None if table and table["complete"] else "left its table unfinished"


def _status(run: checks.Run, check_id: str) -> str | None:
    return next((finding["status"] for finding in checks.suite.run(run, only=[check_id])), None)


def _result(run: checks.Run, program: locate.Program | None, flags: list[str]) -> dict[str, Any]:
    findings, table = checks.suite.run(run), run.table
    measurements = {}
    if program and table and _status(run, "rccl.correct") == "pass":
        largest = max(row["size_bytes"] for row in table["rows"])
        size = largest if checks.busbw_at(table, checks.FLOOR_BYTES) is None else checks.FLOOR_BYTES
        figures = {"collective": table["collective"], "gpus": table["ranks"], "size_bytes": size}
        measurements = {**figures, "busbw_gb_s": checks.busbw_at(table, size), "image": program.image}
    overall = verdict(findings)
    return {
        "verdict": "unknown" if overall != "fail" and not measurements else overall,
        "findings": findings,
        "measurements": measurements,
        "table": table,
        "command": [program.path, *flags] if program else None,
    }
