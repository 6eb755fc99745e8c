"""rccl-tests across nodes under Open MPI's mpirun, with no SSH between the nodes.

mpirun's launcher for remote nodes is set to ``echo``. It prints each daemon's command, and that node's agent runs it.
So each rank has its own node's variables and image, and ends with the run.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..._base.findings import by_hand
from ..._containers import engines
from ..._parse.rccl_tests import parse_runs
from ..rccl import locate
from ..rccl.measure import SHOW_WARNINGS
from . import children, wire
from .wire import Channel, Member, Message

if TYPE_CHECKING:
    from .agent import Agent

MARK = "gpuops-launch"
MAX_LINES = 20000
MAX_QUOTED = 500  # characters of mpirun's own output to quote
PLACES = ("mpirun", *(f"{prefix}/bin/mpirun" for prefix in ("/opt/ompi", "/opt/openmpi", "/usr/lib64/openmpi")))
_PROBE = """grep -q libmpi "$0" || exec echo "$0 was built without MPI=1."
for p; do
  p=$(command -v "$p") && v=$("$p" --version 2>&1 | grep -E 'Open ?(MPI|RTE)') && exec printf '%s\\n' "found $p" "$v"
done
echo "There is no mpirun of Open MPI beside $0." """


def _locate(settings: Mapping[str, Any]) -> tuple[locate.Program, str, int]:
    """The program, its mpirun, and that one's major version."""
    own = settings["rccl"]
    program = locate.find("all_reduce", own["binary"], own["prefix"], own["images"], settings["engine"])
    candidates: list[tuple[locate.Program, Sequence[str]]] = [(program, PLACES)]
    if not own["binary"] and (ours := locate.with_mpi(own["prefix"])):
        candidates.append((ours[0], [ours[1]]))
    for program, usual in candidates:
        probe = ["-c", _PROBE, program.path, *([own["mpirun"]] if own["mpirun"] else usual)]
        output = program._replace(path="/bin/sh").run(probe, 60, own["env"]).stdout.strip()
        if found := re.match(r"found (.+)\n.*\) (\d+)\.", output):
            return program, found[1], int(found[2])
    raise engines.UnavailableError(
        output or "The search for mpirun gave no answer.", by_hand("setup", "Set fabric_mpirun.")
    )


async def find(agent: Agent, _request: Message, _channel: Channel) -> Message:
    try:
        program, mpirun, major = await children.in_thread(_locate, agent.settings)
    except engines.UnavailableError as error:
        return {"trouble": error.summary}
    env = program.with_libraries({**SHOW_WARNINGS, **agent.settings["env"], **agent.settings["rccl"]["env"]})
    agent.mpi_environment = children.Environment(env, program.image, program.engine)
    return {"folder": os.path.dirname(program.path), "mpirun": mpirun, "mpi_major": major}


def _launcher(major: int, interface: str | None) -> list[str]:
    """Open MPI 5 leaves the launch to PRRTE, which has a flag of its own and other names."""
    flag, plm, runtime = ("--prtemca", "ssh", "prte") if major >= 5 else ("--mca", "rsh", "orte")
    settings = {
        "plm": plm, f"plm_{plm}_agent": f"echo {MARK}", f"plm_{plm}_no_tree_spawn": "1",
        "ras": "^slurm,tm,pbs,lsf,gridengine", f"{runtime}_leave_session_attached": "1",
    }  # fmt: skip
    if interface:
        settings["prte_if_include" if major >= 5 else "oob_tcp_if_include"] = interface
    return [word for name, value in settings.items() for word in (flag, name, value)]


def command(members: Sequence[Member], ranks: int, collective: str, sizes: Sequence[str]) -> list[str]:
    """The mpirun command, with one rank for each GPU. MPI only connects the ranks at the start, so TCP is enough."""
    interfaces = {member["interface"] for member in members}
    interface = interfaces.pop() if len(interfaces) == 1 else None
    argv = [members[0]["mpirun"], "--allow-run-as-root", "--bind-to", "none", "--wdir", "/"]
    argv += [*_launcher(members[0]["mpi_major"], interface), "--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]
    argv += ["--mca", "btl_tcp_if_include", interface] if interface else []
    hosts = ",".join(f"{member['address']}:{ranks}" for member in members)
    program = f"{members[0]['folder']}/{collective}_perf"
    return [*argv, "--host", hosts, "-np", str(ranks * len(members)), program, *sizes]


def mismatch(members: Sequence[Member]) -> str | None:
    if len({member["folder"] for member in members}) > 1:
        return "rccl-tests is not at the same path on every node."
    found = {member["mpi_major"]: f"{member['name']} has Open MPI {member['mpi_major']}" for member in members}
    return f"{', and '.join(found.values())}." if len(found) > 1 else None


async def launch(agent: Agent, request: Message, _channel: Channel) -> Message:
    """The run's output, or ``trouble`` if rccl-tests never began, which is not a node's fault."""
    members, own = request["members"], agent.settings["rccl"]
    if trouble := mismatch(members):
        return {"trouble": trouble}
    by_address = {member["address"]: member for member in members}
    lines: list[str] = []
    failed: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def run_daemon(member: Member, script: str) -> None:
        """Run a node's daemon, and report its failure. mpirun saw ``echo`` succeed, so it would wait for ever for a
        daemon that did not start.
        """
        try:
            answer = await agent.caller.ask(member, {"do": "mpi_daemon", "script": script}, own["timeout"])
        except wire.ERRORS as error:
            answer = {"trouble": wire.why(error)}
        if "trouble" in answer and not failed.done() and not _has_started(lines):
            failed.set_result(f"its daemon failed on {member['name']}: {answer['trouble']}")

    async def follow(child: children.Child, tasks: contextlib.ExitStack) -> None:
        async for data in child.stdout:
            line = data.decode("utf-8", "replace")
            if line.startswith(f"{MARK} "):
                _mark, address, script = line.split(None, 2)
                tasks.callback(asyncio.ensure_future(run_daemon(by_address[address], script)).cancel)
            elif len(lines) < MAX_LINES and " NCCL INFO " not in line:
                lines.append(line)
        await child.wait()

    argv = command(members, request["ranks"], request["collective"], own["flags"])
    with contextlib.ExitStack() as tasks:
        async with children.running(agent.mpi_environment, argv) as child:
            following = asyncio.ensure_future(follow(child, tasks))
            tasks.callback(following.cancel)
            ends: list[asyncio.Future[Any]] = [following, failed]
            await asyncio.wait(ends, timeout=own["timeout"], return_when=asyncio.FIRST_COMPLETED)
            if following.done():
                following.result()
            rc, output = child.exit_code(), child.output()
            if _has_started(lines):
                return {"rc": rc, "stdout": "".join(lines), "stderr": output, "timeout": own["timeout"]}
            ending = f"it started nothing in {own['timeout']} s" if rc is None else f"it ended with status {rc}"
            words = " ".join(re.sub(r"-{8,}|\x00", "", f"{output} {''.join(lines)}").split())[:MAX_QUOTED]
            cause = failed.result() if failed.done() else ending
            return {"trouble": f"{cause.rstrip('.')}. It said: {words}" if words else f"{cause.rstrip('.')}."}


def _has_started(lines: Sequence[str]) -> bool:
    return bool(parse_runs("".join(lines)))


async def daemon(agent: Agent, request: Message, _channel: Channel) -> Message:
    async with children.running(agent.mpi_environment, ["/bin/sh", "-c", request["script"]]) as child:
        await child.wait()
        return {"trouble": child.last_lines()} if child.exit_code() else {}
