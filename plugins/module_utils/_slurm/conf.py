"""What slurm.conf lacks. A value that the administrator has set is never changed."""

from __future__ import annotations

import glob
import os
import re

from .._system.changes import read

FOLDERS = ("/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc", "/opt/slurm/etc")
FROM_CONTROLLER = "/run/slurm/conf"  # slurmd's copy, in a configless cluster
MOST_DEPTH = 8
MARK = "# Added by gpuops.rocm"
SCRIPTS = ("healthcheckprogram", "prolog", "epilog", "taskprolog", "taskepilog")
NHC = "/etc/nhc/nhc.conf"


def find(folder: str | None) -> str | None:
    places = [folder] if folder else [*FOLDERS, FROM_CONTROLLER]
    return next((place for place in places if os.path.isfile(f"{place}/slurm.conf")), None)


def settings(path: str, depth: int = 0) -> dict[str, str]:
    """The settings of a file and its includes, by lower-case name. Repeated ones, such as Prolog, are joined."""
    return parse(read(path) or "", path, depth)


def parse(text: str, path: str, depth: int = 0) -> dict[str, str]:
    found: dict[str, str] = {}
    for row in (row.partition("#")[0] for row in text.splitlines()):
        pairs = re.findall(r'(\w+)\s*=\s*"?([^\s"]*)', row)
        included = re.match(r'(?i)\s*include\s+"?([^\s"]+)', row)
        if included and depth < MOST_DEPTH:
            name = os.path.join(os.path.dirname(path), included[1].replace("%c", "*"))
            pairs = [pair for each in sorted(glob.glob(name)) for pair in settings(each, depth + 1).items()]
        for key, value in pairs:
            found[key.lower()] = f"{found[key.lower()]},{value}" if key.lower() in found else value
    return found


def lacking(have: dict[str, str], program: str, seconds: int) -> tuple[list[str], list[str]]:
    """Lines that can be added, and advice where another value is in their way."""
    lines, advice = [], []
    check, interval = have.get("healthcheckprogram"), have.get("healthcheckinterval")
    if not check:
        lines.append(f"HealthCheckProgram={program}")
    elif check != program and program not in have.get("prolog", "") and not _calls(check, program):
        advice.append(f"HealthCheckProgram is {check}. Call {program} from it, or set Prolog={program}.")
    if interval is None and check in (None, program):
        lines.append(f"HealthCheckInterval={seconds}")
    elif interval == "0":
        advice.append("HealthCheckInterval is 0, so no health check runs.")
    only, but = (have.get(f"propagateresourcelimits{end}", "").upper() for end in ("", "except"))
    if not only and not but:
        lines.append("PropagateResourceLimitsExcept=MEMLOCK")
    elif bool(re.search(r"\b(ALL|MEMLOCK)\b", only or but)) == bool(only):
        advice.append("Jobs get the locked-memory limit of the login node. Keep MEMLOCK from being propagated.")
    return lines, advice


def added(program: str) -> re.Pattern[bytes]:
    """A pattern for our mark and the lines that we added below it. It stops at a line that the site has edited."""
    lines = (
        f"HealthCheckProgram={re.escape(program)}",
        r"HealthCheckInterval=\d+",
        "PropagateResourceLimitsExcept=MEMLOCK",
    )
    below = "".join(rf"(?:{line}\r?$\n?)?" for line in lines)
    return re.compile(rf"(?m)^(?:\r?\n)?{re.escape(MARK)}\r?\n{below}".encode())


def callers(have: dict[str, str], program: str) -> list[str]:
    """The settings that run the program, directly or through a script."""
    return [
        f"{key}={pattern}"
        for key in SCRIPTS
        for pattern in filter(None, have.get(key, "").split(","))
        if pattern == program or any(script == program or _calls(script, program) for script in glob.glob(pattern))
    ]


def _calls(script: str, program: str) -> bool:
    """Whether the site's script, or NHC's list of checks, mentions the program."""
    for path in (script, NHC):
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                if os.path.basename(program).encode() in stream.read(1 << 20):
                    return True
    return False
