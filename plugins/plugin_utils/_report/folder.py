"""Write a report's files."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils._base import files
from ...module_utils._base.errors import InputError
from ...module_utils._node import metrics
from .._run import bulk
from . import html, junit, slurm_topology

DEFAULT_PARENT = "reports"
LATEST = Path(DEFAULT_PARENT, "latest")
# metrics.prom is not among them: it has its own time, and a collector may be reading it.
VERDICTS = ("fit.txt", "limit.txt", "unfit.txt", "junit.xml", "report.json", "report.html")
TOPOLOGIES = (slurm_topology.WHOLE, slurm_topology.PARTIAL)
STALE = ".stale"
NOBODY = "no-node-is-fit\n"  # Ansible takes an empty file after -l for no limit at all


@bulk.gc_paused()
def write(
    report: Mapping[str, Any], wanted: str | None, gate: bool = True, watch: bool = False, nodes: Sequence[str] = ()
) -> Path:
    """Write into ``wanted``, or a new folder named for the time. Only a ``gate`` gets the files that others act on.

    A ``watch`` calls busy nodes fit, so it does not become the latest report, from which jobs take their nodes.
    ``nodes`` are all GPU nodes of the inventory, in this run or not.
    """
    texts = {"report.json": _host_by_host(report), "report.html": html.render(report)}
    if gate:
        texts.update({"junit.xml": junit.render(report), "metrics.prom": metrics.render(report)})
        texts.update(slurm_topology.files(report, nodes or list(report["hosts"])))
        texts.update(lists(report))
    folder = save(texts, wanted, report["started"])
    if gate and not watch:
        _link_latest(folder)
    return folder


def _host_by_host(report: Mapping[str, Any]) -> Iterable[str]:
    """The report as JSON. In one piece, that of a large fleet would take half a gigabyte."""
    yield json.dumps({key: value for key, value in report.items() if key != "hosts"})[:-1] + ', "hosts": {'
    for place, (name, host) in enumerate(report["hosts"].items()):
        yield f"{', ' if place else ''}{json.dumps(name)}: {json.dumps(host)}"
    yield "}}\n"


def lists(report: Mapping[str, Any]) -> dict[str, str]:
    """The files that list hosts, by name."""
    texts = {
        name: "".join(f"{host}\n" for host, result in report["hosts"].items() if result["fit"] == fit)
        for name, fit in (("unfit.txt", False), ("fit.txt", True))
    }
    return {**texts, "limit.txt": texts["fit.txt"] or NOBODY}


def withdraw(wanted: object, more: Iterable[str] = (), watch: bool = False) -> None:
    """Mark the last verdict as stale when a gate begins, in case it never ends. ``wanted`` may be invalid."""
    with contextlib.suppress(OSError):  # what cannot be written is refused later, with its reason
        if LATEST.is_symlink() and not watch:
            LATEST.unlink()
    for path in (os.path.expanduser(f"{wanted}/{name}") for name in (*VERDICTS, *TOPOLOGIES, *more)) if wanted else ():
        with contextlib.suppress(OSError, ValueError):
            os.rename(path, f"{path}{STALE}")


def _link_latest(folder: Path) -> None:
    """Point reports/latest at the folder, if ./reports exists. A real file or folder of that name is left alone."""
    with contextlib.suppress(OSError):
        if LATEST.is_symlink():
            LATEST.unlink()
        LATEST.symlink_to(os.path.relpath(folder.resolve(), LATEST.parent.resolve()))


def save(texts: Mapping[str, Iterable[str]], wanted: str | None, started: str) -> Path:
    """Write these files, in their order, into ``wanted`` or a new folder named for the time ``started``."""
    try:
        folder = Path(wanted) if wanted else _new_folder(started.replace(":", ""))
        folder.mkdir(parents=True, exist_ok=True)
        for name in texts.keys() & {"fit.txt", "limit.txt"}:  # if the disk fills up, no earlier list may stay
            (folder / name).unlink(missing_ok=True)
        for name, text in texts.items():
            files.write(folder / name, text)
            (folder / f"{name}{STALE}").unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"The report could not be written: {error}. Make room, or set rocm_report_dir.") from None
    return folder


def _new_folder(stem: str) -> Path:
    attempts = itertools.count(1)
    while True:
        attempt = next(attempts)
        folder = Path(DEFAULT_PARENT, stem if attempt == 1 else f"{stem}-{attempt}").absolute()
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        return folder
