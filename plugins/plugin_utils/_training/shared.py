"""With no SSH, the controller does what train_job would on a node, in the train_dir that it shares with the nodes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._base.errors import InputError
from ...module_utils._workloads.training import control, queue, survey
from ...module_utils._workloads.training.runs import Run, job_folder
from . import placement
from .hosts import Host

FOLDER = "__train_shared_dir"  # among the settings, once the run has chosen to do without SSH


class SharedFolderRun(Run):
    """A run that is read through the shared folder.

    Its processes cannot be seen, so Slurm says whether it is running.
    """

    is_local = False
    poll_s = 2

    def is_supervised(self, status: Mapping[str, Any]) -> bool:
        record = self.record()
        if record.get("launcher") != "slurm":
            raise InputError(f"{record['name']} was started over SSH and may still run. Only its nodes can say.")
        is_queued = queue.state(record) != ""
        # After Slurm's answer, since listing a folder also makes NFS drop what it has cached of the files in it.
        latest = max(run.number for run in _runs(self.folder.parent))
        return is_queued and not (record.get("batch") and latest > self.number)  # its attempts have one name in Slurm


def folder(settings: Mapping[str, Any]) -> str | None:
    """The shared folder; None while the run uses the inventory's own connection."""
    return settings.get(FOLDER)


def place(settings: Mapping[str, Any]) -> str:
    """train_dir as a full path. As after a login, a relative one starts at the home folder."""
    return os.path.join(os.path.expanduser("~"), os.path.expanduser(settings["train_dir"]))


def _runs(nodes: Path) -> Iterator[Run]:
    return filter(None, map(Run.latest, nodes.glob("*")))


def records(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The latest record that the controller can read of the named job, or else of each job."""
    try:
        for nodes in job_folder(place(settings), "").glob(f"{settings['train_name'] or '*'}/nodes"):
            if run := max(_runs(nodes), key=lambda each: each.number, default=None):
                yield run.record()
    except (InputError, OSError):  # the task that looks for the job reports the error
        return


def act(arguments: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """The result of the module. What a node lacks is not known until Slurm gives it to us."""
    given = ArgumentSpecValidator(control.ARGUMENTS).validate(dict(arguments)).validated_parameters
    try:
        result = control.act({**given, "needs": None}, check_mode, SharedFolderRun)
    except (InputError, OSError) as error:
        return {"failed": True, "msg": str(error)}
    if needs := given["needs"]:
        paths = {name: os.path.expanduser(path) for name, path in needs["paths"].items()}
        result["ready"] = {"lack": None, "busy_with": [], "paths": {}, "content": survey.content(paths)}
    return result


def refuse_if_unread(hosts: Sequence[Host]) -> None:
    """Fail if a node's files could not be read.

    Otherwise a job in an unknown state would look as if it had never run.
    """
    if folder(hosts[0].settings) and (unread := {host.name: host.trouble for host in hosts if not host.reached}):
        raise InputError("\n".join(placement.reasons(unread)))
