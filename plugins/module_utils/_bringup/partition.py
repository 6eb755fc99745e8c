"""Compute and memory partition modes, now and at each boot."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from .._base.errors import InputError
from .._catalog.gpus import COMPUTE_MODES, MEMORY_MODES
from .._node.facts import gpus as gpu_facts
from .._system import busy, exporter, machine
from .._system.changes import Changes, SetupError
from .._system.systemd import EXPORTER, JOB_STARTERS, BootUnit
from .at_boot import modes

UNIT = "gpu-partition"
HOLD_S = 2 * modes.RELOAD_S + modes.DRIVER_WAIT_S
AFTER = "systemd-modules-load.service gpuops-amdgpu.service"  # the second is amdgpu_driver's late load


def check_pair(compute: str | None, memory: str | None) -> None:
    if compute and memory and COMPUTE_MODES[compute] < MEMORY_MODES[memory]:
        fitting = ", ".join(mode for mode, parts in COMPUTE_MODES.items() if parts >= MEMORY_MODES[memory])
        raise InputError(
            f"{compute} has fewer parts than {memory}, which no GPU allows. Give gpu_partition_compute one of "
            f"{fitting}, or gpu_partition_memory a lower mode."
        )


def converge(
    changes: Changes, compute: str | None, memory: str | None, allow_reload: bool, state: str, root: str
) -> dict[str, Any]:
    top = Path(root)
    unit = BootUnit(top, UNIT)
    if top == Path("/"):
        exporter.resume(changes)
    if state == "absent":
        unit.remove(changes)
        return {}
    check_pair(compute, memory)
    found = machine.ask(top, lambda snapshot: gpu_facts.read(snapshot, False).counted)
    plan = _plan(unit.plan(), compute, memory)
    plan["gpus"] = len(modes.gpus(top)) or sum(gpu.family == "instinct" for gpu in found)
    if modes.gpus(top):
        try:
            _switch(changes, top, plan, allow_reload)
        except modes.ModeError as error:
            raise SetupError(str(error)) from None
    elif plan["gpus"] and not any(gpu.driver == "amdgpu" for gpu in found):
        changes.warnings.append("The amdgpu driver is not loaded, so the partition modes are set at the next boot.")
    else:
        models = ", ".join(sorted({str(gpu.model or gpu.device_id) for gpu in found})) or "none"
        raise SetupError(
            f"No GPU here has partition modes (found: {models}). Set gpu_partition_compute and gpu_partition_memory "
            "only for nodes with an MI300 or later."
        )
    unit.install(changes, modes, plan, "Set the GPUs' partition modes", AFTER, f"{JOB_STARTERS} {EXPORTER}")
    now = {gpu.name: {kind: modes.current(gpu, kind) for kind in ("compute", "memory")} for gpu in modes.gpus(top)}
    return {"modes": now}


def _plan(earlier: dict[str, Any], compute: str | None, memory: str | None) -> dict[str, Any]:
    """The modes to set.

    One that is not given is kept from an earlier run, but a new memory mode drops the old compute mode.
    """
    kept = earlier.get("compute") if memory in (None, earlier.get("memory")) else None
    return {"compute": compute or kept, "memory": memory or earlier.get("memory")}


def _switch(changes: Changes, root: Path, plan: dict[str, Any], allow_reload: bool) -> None:
    wrong = {kind: modes.in_another_mode(root, kind, plan[kind]) for kind in ("memory", "compute")}
    if not any(wrong.values()):
        return
    modes.require_offered(root, "memory", plan["memory"])
    # The driver lists the compute modes that go with the present memory mode, and NPS1 goes with all.
    if all(modes.current(gpu, "memory") == "NPS1" for gpu in wrong["memory"]):
        modes.require_offered(root, "compute", plan["compute"])
    with contextlib.nullcontext() if changes.check_mode else busy.holding("gpu_partition", HOLD_S, str(root)):
        _switch_idle(changes, root, plan, wrong, allow_reload)


def _switch_idle(
    changes: Changes, root: Path, plan: dict[str, Any], wrong: dict[str, list[Path]], allow_reload: bool
) -> None:
    monitors = exporter.running() if root == Path("/") else []
    _require_idle(root, exporter.PROGRAMS if monitors else ())
    if wrong["memory"] and (not allow_reload or root != Path("/")):
        how = "Allow that with gpu_partition_allow_reload=true." if not allow_reload else "Leave rocm_root at /."
        raise SetupError(f"{plan['memory']} needs the driver reloaded, which resets every GPU. {how}")
    if wrong["memory"] and not monitors:  # with monitors running, this can only be checked after they have stopped
        modes.require_unloadable(root)
    steps = [f"the {kind} mode of {len(gpus)} GPUs to {plan[kind]}" for kind, gpus in wrong.items() if gpus]
    with exporter.stopped(changes, monitors):
        if monitors and not changes.check_mode:
            _require_idle(root)  # stopping takes time, in which a job may start
        if changes.record(f"set {' and '.join(steps)}{', and reload the driver' if wrong['memory'] else ''}"):
            modes.apply(root, plan)


def _require_idle(root: Path, apart_from: tuple[str, ...] = ()) -> None:
    if work := busy.running(str(root), apart_from):
        raise SetupError(f"{work} Partition modes change only on an idle node. Run again when that has ended.")
