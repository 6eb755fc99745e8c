"""Sum a run up, write its page, and print the summary."""

import json
import time
from collections.abc import Mapping
from typing import Any, TypedDict
from urllib.parse import quote

from ...module_utils._base.errors import InputError
from ...module_utils._base.words import printable
from ...module_utils._parse.text import decode
from .._report.folder import save
from .._run import commands
from .._run.paths import shown
from . import hosts, listing, page, placement, started, summary


class TrainReport(TypedDict, total=False):
    directory: str
    run: dict[str, Any]
    jobs: list[dict[str, Any]]
    summary: str
    problem: str


def write(variables: Mapping[str, Any]) -> TrainReport:
    answers = hosts.gather(variables, hosts.END, hosts.LOOK)
    settings = answers[0].settings
    if settings["train_action"] == "list":
        jobs = listing.jobs(answers)
        return {"jobs": jobs, "summary": listing.render(jobs, answers), "problem": ""}
    store = hosts.TRAININGS.current(variables["inventory_hostname"])
    planned, verdict = store.get(hosts.PLAN) or {}, store.get(hosts.VERDICT)
    found, action = hosts.job_state(answers), settings["train_action"]
    starts = hosts.gather(variables, hosts.START) if "record" in planned else []
    refused = placement.reasons({host.name: host.trouble for host in starts if host.answer and not host.reached})
    if not found or ("record" in planned and found.record["id"] != planned["record"]["id"]):
        raise InputError("\n".join(["The job was not started, or its nodes no longer answer.", *refused]))
    if verdict and verdict["run"] == found.record["number"]:
        found = found._replace(verdict=verdict)
    if found.state not in started.LIVE:
        started.forget(settings)
    run = summary.summarize(found, settings["train_price_per_gpu_hour"])
    stem = f"train-{run['name']}"
    files = {f"{stem}.json": json.dumps(run) + "\n", f"{stem}.html": page.render(run)}
    parts = []
    if action == "logs":
        logs = {name: decode(host.answer.get("log", "")) for name, host in found.members.items() if host}
        files.update({f"{stem}-{quote(name, safe='')}.log": log for name, log in logs.items()})
        parts += [_ending(name, log, settings["train_log_lines"]) for name, log in logs.items()]
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    folder = save(files, planned.get("directory") or settings["rocm_report_dir"], now).absolute()
    parts += [summary.render(run), "\n".join(f"Not started on {reason}" for reason in refused if run["cause"])]
    parts.append(f"{_advice(found, variables)}\nReport: {shown(folder / f'{stem}.html')}")
    text = printable("\n\n".join(filter(None, parts)))
    return {"directory": str(folder), "run": run, "summary": text, "problem": _problem(run, action)}


def _advice(found: hosts.JobState, variables: Mapping[str, Any]) -> str:
    def line(action: str) -> str:
        return f"{action.title() + ':':<8} {commands.again(variables, '-e', f'train_action={action}')}"

    if found.state == "running":
        needs_us = found.record.get("restarts") and not found.record["batch"]
        but = " It is restarted only while the command that started it runs: run that again." if needs_us else ""
        return "\n".join([f"It keeps running without this playbook.{but}", *map(line, ("status", "logs", "stop"))])
    if found.state == "unknown":
        return "Run again when its nodes answer."
    return "To run it again unchanged, add -e train_action=restart to the command that started it."


def _ending(name: str, log: str, count: int) -> str:
    return "\n".join([f"==> {name} <==", *(log.splitlines()[-count:] if count else ())])


def _problem(run: Mapping[str, Any], action: str) -> str:
    """Why the playbook is to fail; empty if it is not."""
    if action in ("stop", "logs"):
        return f"{summary.headline(run)}." if run["state"] == "unknown" else ""
    if run["state"] in ("failed", "unknown") or (run["state"] == "stopped" and action != "status"):
        return f"{summary.headline(run)}. See the summary above."
    return "The loss is NaN or infinite." if run["figures"] and run["figures"]["ends_in_nan"] else ""
