"""Take a node from Slurm before a flow loads or changes it, and give it back.

A flow calls ``ask``, and includes the tasks take.yml and give_back.yml of the role slurm_gpu. The outer flow keeps its
hold while an inner one, such as the gate, does its work.
"""

import os
import time
from collections.abc import Mapping
from typing import Any, TypedDict

from ...module_utils._base.findings import by_hand, fail
from ...module_utils._base.words import one_line
from ...module_utils._node.verdict import is_given_away
from ...module_utils._scheduler import hold as holds
from ...module_utils._scheduler.jobs import GIVEN_AWAY
from ...module_utils._scheduler.reason import OUT_OF_SERVICE
from .._gate.result import message
from .._run.actions import drop_empty, show
from .._run.store import Stage, Store
from .task import Task

CALL_S = 300
POLL_S = 20
OTHER_RUN_S = 600  # two runs may each wait for a node that the other has
LOST_S = 3600  # this long after a run's own waits would have ended, another controller treats it as dead
UNNAMED = "someone else"  # in place of a holder
NOT_TAKEN = by_hand("job", "Run again when the node is idle.")


class Hold(TypedDict):
    flow: str
    holder: str
    until: float  # when to stop waiting for its jobs
    waits: bool
    as_root: bool  # the flow needs root on the node anyway
    state: str  # asked, refused, no_slurm, or as in ``holds.Taken``
    jobs: list[str]  # the jobs that kept us from taking it
    msg: str
    is_ours: bool  # we hold it, and must give it back
    needs_proof: bool  # an interrupted run had held it, or our change may have harmed it


HOLD: Stage[Hold | None] = Stage("hold")
SLURM: Stage[dict[str, Any]] = Stage("slurm")  # the node's fact, as last read


def ask(
    task: Task, flow: str, wait: int, works_s: float, as_root: bool = False, name: str = "", lasting: str = ""
) -> bool:
    """Whether the node is to be taken. Slurm shows ``name`` or the flow's; a ``lasting`` holder outlives the run."""
    if of(task.host):
        return False
    holder = lasting or holds.holder(name or flow, os.getppid(), wait + works_s + LOST_S)  # a task is a child process
    asked = Hold(
        flow=flow, holder=holder, until=time.time() + wait, waits=bool(wait), as_root=as_root, state="asked", msg="",
        jobs=[], is_ours=False, needs_proof=False,
    )  # fmt: skip
    Store().put(HOLD, task.host, asked)
    return True


def of(host: str) -> Hold | None:
    return Store().get(HOLD, host)


def runs_slurm(host: str) -> bool:
    """Whether this playbook, from outside a job, has found the host to be a Slurm node."""
    return Store().has(SLURM, host)


def is_held_by_another_run(host: str) -> bool:
    """Whether another run held the node when it was last read."""
    return bool((Store().get(SLURM, host) or {}).get("holder"))


def own(task: Task, lasting: str = "") -> list[str]:
    """The job that the playbook runs in, and its hold, which do not make the node busy."""
    held, job = of(task.host), task.variable("ansible_srun_job") or os.environ.get("SLURM_JOB_ID")
    return [str(each) for each in (job, held and held["holder"], lasting) if each]


def note_reading(host: str, facts: Mapping[str, Any]) -> None:
    """Keep the node's Slurm state, unless only the playbook's own job has the node: that needs no hold."""
    slurm = facts.get("slurm")
    if slurm and (slurm["jobs"] or GIVEN_AWAY.isdisjoint(slurm["states"])):
        Store().put(SLURM, host, slurm)


def mark_untaken(host: str, reading: Mapping[str, Any]) -> None:
    """Mark a node as busy if we asked for it and did not get it. It may look idle, but a job can start at once."""
    held, slurm = of(host), (reading.get("facts") or {}).get("slurm")
    if not held or not slurm or is_given_away(reading["facts"]):
        return
    if held["state"] in ("idle", "busy") and slurm["name"] and OUT_OF_SERVICE.isdisjoint(slurm["states"]):
        held.update({"state": "other", "jobs": [], "msg": "Someone else has put the node back in service."})
        Store().put(HOLD, host, held)
    if held["state"] in ("given", "other"):
        slurm.update(jobs=held["jobs"], holder=None if held["jobs"] else UNNAMED)
        reading["findings"].append({**fail(None, held["msg"], fix=NOT_TAKEN), "check": "gpu.idle"})


def forget_untaken(host: str) -> None:
    """Have the next gate ask again for a node that an earlier one did not get."""
    if (held := of(host)) and not held["is_ours"]:
        Store().put(HOLD, host, None)


def names(flow: str) -> dict[str, str | None]:
    """Slurm's name for each host that the flow has taken."""
    held = (host for host, each in Store().every(HOLD).items() if each and each["flow"] == flow and each["is_ours"])
    return {host: (Store().get(SLURM, host) or {}).get("name") for host in held}


def adopt(task: Task, flow: str, lasting: str, name: str | None) -> None:
    """Take over the hold of an earlier run, so that this run gives the node back."""
    ask(task, flow, 0, 0, lasting=lasting)
    if held := of(task.host):
        held["is_ours"] = True
        Store().put(HOLD, task.host, held)
        Store().put(SLURM, task.host, {"name": name})


def obstacle(host: str) -> str | None:
    """Why the node must not be touched."""
    held = of(host)
    return held["msg"] if held and held["state"] in ("busy", "given", "other") else None


def note_verdicts(hosts: Mapping[str, Mapping[str, Any]]) -> bool:
    """Count the gate's verdict as the proof of each fit host. Returns whether the gate itself holds any host."""
    held = {name: each for name, each in Store().every(HOLD).items() if each}
    for name in held.keys() & hosts.keys():
        if hosts[name]["fit"]:
            doubt(name, is_doubtful=False)
    return any(each["flow"] == "validate" for each in held.values())


def doubt(host: str, is_doubtful: bool = True) -> None:
    """Set whether a gate must find the node fit before it is given back."""
    if held := of(host):
        held["needs_proof"] = is_doubtful
        Store().put(HOLD, host, held)


def route(task: Task, flow: str) -> dict[str, Any]:
    """Whether the flow has a hold on the host, and where and as whom scontrol is to run."""
    held, settings = of(task.host), task.load(["slurm_gpu"])
    if not held or held["flow"] != flow:
        return {"needed": False}
    if settings["slurm_gpu_drain_host"]:
        return {"needed": True, "host": settings["slurm_gpu_drain_host"], "become": True}
    if settings["slurm_gpu_drain"] and not held["as_root"]:
        return {"needed": True, "host": "localhost", "become": False}
    return {"needed": True, "host": task.host, "become": held["as_root"] or task.becomes}


def _call(task: Task, action: str, held: Hold, **more: Any) -> dict[str, Any]:
    known = Store().get(SLURM, task.host)  # without it, the module asks the node that it runs on
    name = known and (known["name"] or (task.host.partition(".")[0] if task.is_delegated else None))
    scontrol = task.variable("slurm_gpu_scontrol")
    given = {"action": action, "node": name, "holder": held["holder"], "scontrol": scontrol, **more}
    answer = task.call("slurm_hold", drop_empty(given), CALL_S)
    return answer if "state" in answer else {"state": "refused", "msg": message(answer)}


def take(task: Task, waits: bool) -> None:
    """Take the node from Slurm. Playbooks call this for all nodes before any ``waits``, so jobs end side by side."""
    held, dead, began = of(task.host), None, time.time()
    while held and held["state"] in ("asked", "busy", "other"):
        until = min(held["until"], began + OTHER_RUN_S) if held["state"] == "other" else held["until"]
        left = max(0, until - time.time()) if waits else 0
        if held["state"] != "asked" and not dead:
            if not left:
                return
            show(one_line(f"[{task.host}] Waiting for up to {left:.0f} s. {held['msg']}"))
            time.sleep(min(left, POLL_S / 4) if held["state"] == "other" else 0)
        answer = _call(task, "drain" if held["waits"] else "take", held, dead=dead, wait=int(min(left, POLL_S)))
        state, holder = answer["state"], answer.get("holder")
        held.update({"state": state, "jobs": answer.get("jobs", []), "msg": answer.get("msg", "")})
        has_just_failed = answer.get("is_error") and (Store().get(SLURM, task.host) or {}).get("name")
        if state == "refused" and (held["is_ours"] or has_just_failed):  # jobs may still run, or start
            held["state"] = "given"
        held["is_ours"] |= holder == held["holder"]
        held["needs_proof"] |= bool(dead) and state == "idle"
        Store().put(HOLD, task.host, held)
        dead = (
            holder if state == "other" and holder and holder != dead and holds.is_dead(holder, os.getppid()) else None
        )
        if held["state"] == "refused":
            task.warn(f"Nodes are not taken from Slurm, which may start a job on an idle one meanwhile. {held['msg']}")


def give_back(task: Task) -> dict[str, Any]:
    held = of(task.host)
    Store().put(HOLD, task.host, None)
    if not held or not held["is_ours"]:
        return {}
    answer = _call(task, "give_back", held, sound=not held["needs_proof"])
    if answer["state"] == "refused":
        answer["msg"] = f"It is still drained. Run again to give it back. {answer['msg']}"
    if answer["msg"] and held["flow"] != "repair":  # that resumes the node itself, and says so
        show(one_line(f"[{task.host}] Not given back to Slurm. {answer['msg']}"))
    return {"msg": answer["msg"] or "It is back in service."}
