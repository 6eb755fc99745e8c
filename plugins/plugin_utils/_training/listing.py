"""Every job that the hosts know of."""

from collections.abc import Sequence
from typing import Any

from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import printable
from . import placement, summary
from .hosts import Host, job_state

COLUMNS = ("Job", "State", "Run", "Started", "Step", "Nodes")


def jobs(hosts: Sequence[Host]) -> list[dict[str, Any]]:
    found = []
    for name in {name for host in hosts for name in host.answer.get("jobs", ())}:
        own = [host._replace(answer=host.answer.get("jobs", {}).get(name, host.answer)) for host in hosts]
        if state := job_state(own):
            steps = [int(each["last_step"][0]) for each in state.statuses.values() if each.get("last_step")]
            record = state.record
            job = {"name": name, "state": state.state, "run": record["number"], "started": summary.started(record)}
            found.append({**job, "step": max(steps, default=None), "nodes": record["nodes"]})
    return sorted(found, key=lambda job: (job["started"], job["name"]))


def render(found: Sequence[dict[str, Any]], hosts: Sequence[Host]) -> str:
    cells = [
        {**job, "step": "-" if job["step"] is None else job["step"], "nodes": fold_hosts(job["nodes"])} for job in found
    ]
    table = [COLUMNS, *(tuple(map(str, row.values())) for row in cells)]
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    if not found:
        lines = [f"No node knows a job in {hosts[0].settings['train_dir']}."]
    lines += placement.reasons({host.name: host.trouble for host in hosts if not host.reached})
    lines += [
        f"{host.name}: {job['msg']}" for host in hosts for job in host.answer.get("jobs", {}).values() if "msg" in job
    ]
    return printable("\n".join(lines))
