"""Work with Slurm's controller, through scontrol's text: its JSON needs a plugin, and changes with each release."""

from __future__ import annotations

import os
import re
import shutil
import signal
from typing import NamedTuple

from .._base import hostlist, process
from .._base.errors import InputError

TIMEOUT_S = 30
# slurmd gives a health check no PATH, and sudo a short one.
FOLDERS = ("/usr/local/bin", "/usr/bin", "/opt/slurm/bin", "/usr/local/slurm/bin", "/cm/shared/apps/slurm/current/bin")


class SlurmError(InputError):
    """Slurm is not installed, did not answer, or refused the command."""

    def __init__(self, message: str, result: process.Result | None = None) -> None:
        super().__init__(message)
        self.result = result or process.Result(1, "", "")  # of scontrol

    @property
    def is_denied(self) -> bool:
        return bool(re.search("Invalid user id|Access/permission denied", self.result.stderr + self.result.stdout))


class Node(NamedTuple):
    name: str
    address: str
    hostname: str
    states: list[str]  # the base state, then the flags, in lower case
    reason: str | None
    partitions: list[str]
    features: list[str]
    gpus: dict[str, int]  # by type, which may be ""


def find(program: str) -> str | None:
    return shutil.which(program) or shutil.which(program, path=os.pathsep.join(FOLDERS))


class Scontrol:
    def __init__(self, program: str | None = None, conf: str | None = None, timeout: float = TIMEOUT_S) -> None:
        self._program, self._timeout = program or "scontrol", timeout
        self._env = {"SLURM_CONF": conf} if conf else {}

    def run(self, *words: str) -> str:
        return self.command("scontrol", *words)

    def command(self, name: str, *words: str) -> str:
        """Run one of Slurm's commands, from the folder of scontrol."""
        program = self._program if name == "scontrol" else os.path.join(os.path.dirname(self._program), name)
        path = find(program)
        if not path:
            raise SlurmError(f"There is no {program} on {os.uname().nodename}. Use a host with Slurm's commands.")
        result = process.run([path, *words], self._timeout, env=self._env)
        # Under PrivateData=nodes, Slurm 24.11 shows a job in full and still exits with 1.
        if result.rc != 0 and not (result.rc == 1 and result.stdout.startswith("JobId=")):
            said = " ".join((result.stderr.strip() or result.stdout).split())[-300:]
            why = f"no answer in {self._timeout:g} s" if result.timed_out else said or f"status {result.rc}"
            raise SlurmError(f"`{name} {' '.join(words[:3])}` failed: {why}", result)
        return result.stdout

    def nodes(self, *name: str) -> dict[str, Node]:
        """All nodes, or the named one."""
        return parse_nodes(self.run("--all", "show", "node", *name))

    def drain(self, name: str, reason: str) -> None:
        self.run("update", f"NodeName={name}", "State=DRAIN", f"Reason={reason}")

    def resume(self, node: Node) -> None:
        """RESUME would also cancel a reboot, so it is only for a node that is down."""
        self.run("update", f"NodeName={node.name}", "State=RESUME" if "down" in node.states else "State=UNDRAIN")

    def job(self, job_id: str) -> dict[str, int]:
        """A running job's nodes, with the number of its GPUs on each."""
        if not re.fullmatch(r"\w[\w+]*", job_id):
            raise SlurmError(f"The job is {job_id!r}. Give its number, as squeue shows it.")
        try:
            text = self.run("--details", "show", "job", job_id)
        except SlurmError as error:
            if error.result.rc != -signal.SIGSEGV:  # as Slurm 22.05 ends under PrivateData=nodes
                raise
            text = self.run("show", "job", job_id)
        return parse_job(text, job_id)


def gpus_in(gres: str) -> dict[str, int]:
    """GPU counts by type, from ``gpu:mi300x:8(S:0-1),nic:2`` or, for a job, ``gpu:2(IDX:0,3)``."""
    found: dict[str, int] = {}
    for item in re.sub(r"\((?!null)[^)]*\)", "", gres).split(","):
        name, *rest = item.split(":")
        if name.removeprefix("gres/") == "gpu":
            count = int(rest.pop()) if rest and rest[-1].isdecimal() else 1
            kind = rest[0] if rest and rest[0] not in ("(null)", "no_consume") else ""
            found[kind] = found.get(kind, 0) + count
    return found


def parse_nodes(text: str) -> dict[str, Node]:
    return {node.name: node for node in map(_node, re.split(r"(?m)^(?=NodeName=)", text)[1:])}


def _node(record: str) -> Node:
    fixed = re.split(r"(?m)^ +(?:Reason|Comment|Extra)=", record)[0]  # the rest is free text
    fields = {key: value for key, value in re.findall(r"(\w+)=(\S+)", fixed) if value != "(null)"}
    reason = re.search(r"(?m)^ +Reason=(.*?)(?: \[[^\[\]]*@[^\[\]]*\])?$", record)
    state = fields.get("State", "unknown").lower().replace("*", "+not_responding")
    return Node(
        name=fields["NodeName"],
        address=fields.get("NodeAddr", fields["NodeName"]),
        hostname=fields.get("NodeHostName", fields["NodeName"]),
        states=re.findall(r"\w+", state),
        reason=reason[1] if reason else None,
        partitions=re.findall("[^,]+", fields.get("Partitions", "")),
        features=re.findall("[^,]+", fields.get("ActiveFeatures", "")),
        gpus=gpus_in(fields.get("Gres", "")),
    )


def parse_job(text: str, job_id: str) -> dict[str, int]:
    records = re.split(r"(?m)^(?=JobId=)", text)[1:]  # an array's or a heterogeneous job's number gives several
    record = next((each for each in records if each.startswith(f"JobId={job_id} ")), "".join(records[:1]))
    state = re.search(r"(?m)^ +JobState=(\w+)", record)
    if not state or state[1] not in ("RUNNING", "CONFIGURING"):
        raise SlurmError(f"The job {job_id} is {state[1].lower() if state else 'unknown'}. Give one that is running.")
    rows = re.findall(r"(?m)^ +Nodes=(\S+) CPU_IDs=\S*(?:.* GRES=(\S*))?", record)
    if not rows:  # without the details, only a request for each node says what is where
        asked = dict(re.findall(r"(?m)(?:^ +| )(NodeList|TresPer\w+)=(\S+)", record))
        names, each = asked.pop("NodeList", ""), asked.pop("TresPerNode", "")
        if any("gpu" in value for value in asked.values()):
            raise SlurmError(f"Slurm does not say which GPUs the job {job_id} has. Ask for them with --gpus-per-node.")
        rows = [(names, each.replace("gres:", ""))]
    return {name: sum(gpus_in(gres).values()) for names, gres in rows for name in hostlist.expand(names)}
