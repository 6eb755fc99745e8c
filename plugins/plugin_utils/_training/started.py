"""Where this controller has started each job. Only its nodes know how a job stands, and -l may leave them all out."""

import contextlib
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils._base import files
from ...module_utils._base.errors import InputError
from ...module_utils._base.hostlist import fold_hosts
from .._ledger.folder import make
from .._run import commands
from .hosts import Host, job_state

LIVE = ("running", "unknown")


def _path(settings: Mapping[str, Any]) -> Path:
    job = repr([settings[name] for name in ("__inventory", "train_dir", "train_name")])
    return Path(settings["validate_history_dir"], "jobs", f"{hashlib.sha256(job.encode()).hexdigest()[:24]}.json")


def note(settings: Mapping[str, Any], record: Mapping[str, Any]) -> None:
    with contextlib.suppress(OSError):  # the gate has said that the ledger cannot be written
        make(settings["validate_history_dir"], _path(settings).parent)
        files.write_new(_path(settings), files.dump_json({"nodes": record["batch"] or record["nodes"]}), 0o644)


def forget(settings: Mapping[str, Any]) -> None:
    with contextlib.suppress(OSError):
        _path(settings).unlink()


def refuse_if_elsewhere(hosts: Sequence[Host], variables: Mapping[str, Any]) -> None:
    """Fail if the job was started on nodes that this run leaves out.

    Otherwise it would be started twice, and a stop would not find it.
    """
    settings = hosts[0].settings
    noted = files.read_json(_path(settings), lambda stored: list(stored["nodes"]), "Delete it.") or []
    nodes = [name for name in noted if name in variables["groups"]["all"]]
    own = [host for host in hosts if host.name in nodes]
    if nodes and not own:
        action = settings["train_action"] if settings["train_action"] in ("stop", "logs") else "status"
        command = commands.again(variables, "-e", f"train_action={action}", hosts=nodes)
        raise InputError(
            f"{settings['train_name']} was started on {fold_hosts(nodes)}, which this run leaves out, and may "
            f"still run there. Give a new job another train_name. To reach that one: {command}"
        )
    found = job_state(own)
    if own and all(host.reached for host in own) and not (found and found.state in LIVE):
        forget(settings)
