"""Keep the playbooks from changing a host that is no GPU node."""

from typing import Any

from ...module_utils._base.hostlist import fold_hosts
from .._run import targets
from .._run.store import Store
from .._settings.load import role_spec
from .._settings.values import convert
from .task import Task

ANSWER_S = 600


def choose(task: Task, needs_gpu: bool, reach: bool) -> dict[str, Any]:
    """``chosen`` is true if the host may be changed. ``reach`` also tries a login to a listed GPU node."""
    answer = _look(task, needs_gpu, reach)
    Store().put(targets.CHOSEN, task.host, answer.get("chosen"))
    missed = targets.SetupError(task="Reach the node", msg=answer.get("module_stderr") or answer.get("msg", ""))
    Store().put(targets.SETUP_ERROR, task.host, None if "chosen" in answer else missed)
    return {"chosen": False, **answer}


def _look(task: Task, needs_gpu: bool, reach: bool) -> dict[str, Any]:
    devices = convert("validate_devices", role_spec("validate")["validate_devices"], task.variable("validate_devices"))
    on_cpu = any(device.startswith("cpu") for device in devices)
    if on_cpu or not needs_gpu or "gpu_nodes" in task.variables["group_names"]:
        answer = task.log_in(ANSWER_S) if reach else {}
        return answer if answer.get("failed") or answer.get("unreachable") else {"chosen": True}
    answer = task.call("gpu_facts", {"root": task.load([])["rocm_root"]}, ANSWER_S)
    if answer.get("failed") or answer.get("unreachable"):
        return answer
    return {"chosen": targets.has_gpu(answer["ansible_facts"]["rocm"])}


def tell(task: Task, may_be_none: bool) -> dict[str, Any]:
    """Warn of the hosts that are left alone."""
    chosen = {name: Store().get(targets.CHOSEN, name) for name in task.variables["ansible_play_hosts"]}
    if without_gpu := [name for name, answer in chosen.items() if answer is False]:
        text = f"Not changed: {fold_hosts(without_gpu)}. {targets.NO_GPU} {targets.ADVICE}"
        if not any(chosen.values()) and not may_be_none:
            return {"failed": True, "msg": f"No host is left to work on. {text}"}
        task.warn(text)
    return {"left_alone": [name for name, answer in chosen.items() if not answer]}


def note_failure(task: Task, name: str, msg: str) -> dict[str, Any]:
    """Keep the error of the task ``name`` for the report."""
    Store().put(targets.SETUP_ERROR, task.host, targets.SetupError(task=str(name), msg=str(msg)))
    return {"chosen": False, "msg": msg}
