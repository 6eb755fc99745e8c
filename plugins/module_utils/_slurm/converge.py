"""Set a node up for its existing Slurm, or undo that. No daemon is restarted."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._base import files
from .._base.errors import InputError
from .._bringup import rdma
from .._node.probe.reader import Reader
from .._node.probe.take import take
from .._scheduler import reason
from .._scheduler.jobs import own_name
from .._scheduler.scontrol import Scontrol, SlurmError, find
from .._system import logind, systemd
from .._system.changes import Changes, SetupError, read
from . import conf, gres
from .standalone import install, settings

LOCK, LOCK_S = ".gres.conf.lock", 120
RESTART = (
    "Restart slurmd, which leaves jobs running. Do that before any `scontrol reconfigure`: slurmd 22.05 exits when it "
    "rereads GPUs whose flags have changed."
)
RECONFIGURE = "Run `scontrol reconfigure` once every host has it."


def converge(changes: Changes, check: Mapping[str, Any], **given: Any) -> dict[str, Any]:
    for name in ("conf_dir", "metrics_dir"):
        if given[name]:
            install.check_path(given[name], name)
    memlock, folder = rdma.read_memlock(given["memlock"], "memlock"), conf.find(given["conf_dir"])
    if given["conf_dir"] and not folder:
        raise SetupError(f"There is no slurm.conf in {given['conf_dir']}. Correct slurm_gpu_conf_dir.")
    if given["state"] == "absent":
        _undo(changes, given["conf_dir"] or _earlier_folder() or folder, given["scontrol"])
        return {"gres": None, "lacking": []}
    path = f"{folder}/slurm.conf" if folder else None
    devices = gres.survey(take("/", gres.survey))
    install.program(changes, {**check, "slurm_gpu_scontrol": given["scontrol"], "slurm_conf": path}, devices.physical)
    install.timer(changes, given["metrics_dir"], given["interval"])
    if not folder or not path:
        if not given["metrics_dir"]:
            changes.warnings.append("There is no slurm.conf, so only the check is installed. See slurm_gpu_conf_dir.")
        return {"gres": None, "lacking": []}
    slurmd = Reader("/", 0).processes("slurmd").get("slurmd")
    if slurmd or find("slurmd"):
        wanted = rdma.grantable(changes, {"memlock": memlock, "nofile": given["nofile"]})
        rdma.limit_services(changes, ["slurmd.service"], wanted)
        logind.keep_ipc(changes)
        if slurmd and not systemd.show(["slurmd.service"]):
            rdma.raise_running(changes, "slurmd", int(slurmd), wanted)
    line = _gres(changes, Scontrol(given["scontrol"], path), folder, devices) if given["gres"] else None
    lacking = _slurm_conf(changes, folder, given["edit_conf"], given["interval"])
    for name, advice in (("gres.conf", RESTART), ("slurm.conf", RECONFIGURE)):
        if f"write {folder}/{name}" in changes.actions and not changes.check_mode:
            changes.warnings.append(f"{name} has changed. {advice}")
    return {"gres": line, "lacking": lacking}


def _host() -> str:
    return os.uname().nodename.partition(".")[0]


def _gres(changes: Changes, slurm: Scontrol, folder: str, devices: gres.Devices) -> str | None:
    path = f"{folder}/gres.conf"
    if not devices.physical:
        return None
    try:
        name = own_name(slurm)
        node = slurm.nodes(name)[name]
    except SlurmError as error:
        changes.warnings.append(f"{path} is left as it is: {error}")
        return None
    line = gres.line(node, devices.files)
    with _gres_lock(folder, wait=not changes.check_mode and folder != conf.FROM_CONTROLLER):
        text = read(path) or ""
        if why := gres.obstacle(text, node, devices):
            changes.warnings.append(f"{path} is left as it is: {why}")
            return None
        if folder != conf.FROM_CONTROLLER:
            if (merged := gres.merge(text, node, devices.files)) != text:  # else it stays as its owner saved it
                changes.write(path, merged)
        elif line not in text:
            changes.warnings.append(f"The controller hands out gres.conf. Add this line there: {line}")
    if not node.gpus:
        advice = f"Set GresTypes=gpu, and add Gres=gpu:{len(devices.files)} to the line of {name}."
        changes.warnings.append(f"slurm.conf gives the node no GPUs. {advice}")
    return line


@contextlib.contextmanager
def _gres_lock(folder: str, wait: bool) -> Iterator[None]:
    """Lock gres.conf: nodes may share the folder, and each adds its own line."""
    if not wait:
        yield
        return
    with files.shared_mutex(f"{folder}/{LOCK}", LOCK_S) as ours:
        if not ours:
            raise SetupError(f"Another run has held {folder}/{LOCK} for {LOCK_S} s. Try again.")
        yield


def _slurm_conf(changes: Changes, folder: str, edit: bool, seconds: int) -> list[str]:
    path = f"{folder}/slurm.conf"
    text = read(path) or ""  # first: another node may be adding the same lines to a shared file
    lines, advice = conf.lacking(conf.settings(path), str(install.PROGRAM), seconds)
    changes.warnings += advice
    if lines and edit and folder != conf.FROM_CONTROLLER:
        changes.write(path, "\n".join([text.rstrip("\n"), "", conf.MARK, *lines, ""]))
        return []
    if lines:
        how = "Add them on the controller." if folder == conf.FROM_CONTROLLER else "slurm_gpu_edit_conf=true adds them."
        changes.warnings.append(f"slurm.conf lacks these lines: {' '.join(lines)}. {how}")
    return lines


def _earlier_folder() -> str | None:
    with contextlib.suppress(InputError):
        if path := settings.load(None, None)["slurm_conf"]:
            return conf.find(os.path.dirname(path))
    return None


def _undo(changes: Changes, folder: str | None, scontrol: str | None) -> None:
    if folder:
        path = f"{folder}/slurm.conf"
        slurm = Scontrol(scontrol, path)
        if install.PROGRAM.exists():
            _refuse_if_called(slurm, path)
        if folder != conf.FROM_CONTROLLER:
            if changes.cut(path, conf.added(str(install.PROGRAM))):
                changes.warnings.append(f"slurm.conf loses the role's lines. {RECONFIGURE}")
            _remove_gres(changes, slurm, folder)
        with contextlib.suppress(SlurmError, KeyError):
            name = own_name(slurm)
            if (slurm.nodes(name)[name].reason or "").startswith(reason.PREFIX):
                changes.warnings.append(
                    f"{name} stays drained. To resume it: scontrol update nodename={name} state=resume"
                )
    rdma.reload_settings(changes, not rdma.PAM_FILE.exists() and changes.remove(rdma.SLURMD_FILE))
    logind.keep_ipc(changes, wanted=False)
    install.remove(changes)


def _refuse_if_called(slurm: Scontrol, path: str) -> None:
    """Slurm drains a node whose prolog or epilog is missing, and a site's health check may do the same."""
    program, text = str(install.PROGRAM), read(path) or ""
    theirs = text if path.startswith(conf.FROM_CONTROLLER) else conf.added(program).sub(b"", text.encode()).decode()
    callers = conf.callers(conf.parse(theirs, path), program)
    with contextlib.suppress(SlurmError):
        running = conf.parse(re.sub(r"(?m)^(\w+)\[\d+\]", r"\1", slurm.run("show", "config")), path)
        callers += conf.callers({**running, "healthcheckprogram": ""}, program)  # one that is missing is only logged
    if callers:
        raise SetupError(
            f"Slurm still runs {program}, by {callers[0]}, and could drain the node if it were gone. Take it out of "
            f"slurm.conf, that script or {conf.NHC}, run `scontrol reconfigure`, and try again. Nothing was changed."
        )


def _remove_gres(changes: Changes, slurm: Scontrol, folder: str) -> None:
    path, name = f"{folder}/gres.conf", _host()
    if gres.MARK in (read(path) or ""):
        try:
            name = own_name(slurm)
        except SlurmError as error:
            changes.warnings.append(f"The node is taken to be {name} in {path}: {error}")
        with _gres_lock(folder, wait=not changes.check_mode):
            if changes.cut(path, gres.written_for(name)):
                changes.warnings.append(
                    f"gres.conf loses the line of {name}. If slurm.conf gives the node GPUs, describe them there "
                    "before slurmd restarts or is reconfigured, or Slurm takes the node out of service."
                )
                if read(path) == "" and not os.path.islink(path):
                    changes.remove(path)
    if gres.MARK not in (read(path) or ""):  # so no other node needs the lock
        with contextlib.suppress(FileNotFoundError):  # another that shares the folder was faster
            changes.remove(f"{folder}/{LOCK}", show=False)
