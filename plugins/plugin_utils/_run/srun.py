"""Run one command on one node of a job, as a step of its own. ``fan_out`` builds its steps of the same parts."""

import contextlib
import fcntl
import functools
import json
import os
import re
import selectors
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ansible import constants

from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._scheduler.scontrol import Scontrol, SlurmError, find

# What salloc, sbatch or the user has set for the job's own steps: their shape, their binding and their output.
_NOT_FOR_US = re.compile(
    r"SLURM_(N(TASKS|PROCS|NODES|CORES|SOCKETS)\w*|GPUS\w*|GRES\w*|STEP_GRES|TRES_\w+|CPUS_PER_\w+|MEM_PER_\w+"
    r"|(CPU|GPU|MEM)_BIND\w*|THREADS\w*|HINT|DISTRIBUTION|EXACT|EXCLUSIVE|HOSTFILE|JOB_NUM_NODES|LABELIO|UNBUFFEREDIO"
    r"|STD\w+MODE|BCAST|SRUN_MULTI|DEBUG)|SRUN_(INPUT|OUTPUT|ERROR|CPUS_PER_TASK)"
)
# The command comes by standard input, since Slurm's accounting keeps each step's command line. The step ends when
# nothing holds descriptor 9 any more: Slurm would kill what the command has left running, such as the fabric's agent.
_STEP = r"""IFS= read -r line || exit; cd 2>/dev/null; echo "$0"; echo "$0" >&2; exec 3>&1
{ /bin/sh -c "$(printf %b "$line")" 9>&1 >&3 3>&-; printf '\n%s %d\n' "$0" $? >&3; printf '\n%s.\n' "$0" >&2; } | cat"""
STOP_S = 5


class Step(NamedTuple):
    job: str
    node: str
    gpus: dict[str, int]  # the job's, on each of its nodes
    patience: int  # seconds for the step to start

    def argv(self, nodes: Sequence[str] = ()) -> list[str]:
        """One task with all that the job has on the node, or on each of these, which have as many GPUs as it has.

        On one node, only --gpus works however the job asked for its GPUs. Over several, Slurm 22.05 refuses it, or
        gives each node but the last only one.
        """
        chosen, gpus = dict.fromkeys(nodes or [self.node]), self.gpus[self.node]
        option = "--gpus" if len(chosen) == 1 else "--gpus-per-node"
        # Slurm tries --gpus on every node of the job before it looks at --nodelist, and may then refuse the step.
        others = _folded(node for node in self.gpus if node not in chosen) if gpus else ""
        return [
            find("srun") or "srun", f"--jobid={self.job}", f"--nodelist={_folded(chosen)}",
            f"--nodes={len(chosen)}", f"--ntasks={len(chosen)}",
            *([f"{option}={gpus}"] if gpus else []), *([f"--exclude={others}"] if others else []),
            "--overlap", "--whole", "--mem=0", "--mpi=none", "--chdir=/", "--job-name=ansible", "--quiet",
            "--quit-on-interrupt", f"--immediate={self.patience}",
        ]  # fmt: skip

    def run(self, command: str, data: bytes = b"") -> tuple[int, bytes, bytes]:
        """The command's status, output and error output. Raises SlurmError if the step did not see it through."""
        mark = new_mark()
        srun = start([*self.argv(), "/bin/sh", "-c", _STEP, mark])
        try:
            return self._converse(srun, one_line(command) + data, mark.encode())
        except BaseException:
            srun.terminate()  # it then has the step killed
            reap([srun])
            raise

    def _converse(self, srun: subprocess.Popen[bytes], data: bytes, mark: bytes) -> tuple[int, bytes, bytes]:
        if not (srun.stdin and srun.stdout and srun.stderr):
            raise AssertionError
        out, err, unsent = bytearray(), bytearray(), memoryview(data)
        deadline, started = time.monotonic() + self.patience + STOP_S, False
        with selectors.DefaultSelector() as pipes:
            pipes.register(srun.stdin, selectors.EVENT_WRITE)
            pipes.register(srun.stdout, selectors.EVENT_READ, out)
            pipes.register(srun.stderr, selectors.EVENT_READ, err)
            while pipes.get_map():
                for key, _event in pipes.select(1):
                    if key.data is None:
                        unsent = send(key.fd, unsent)
                        if not unsent:
                            pipes.unregister(srun.stdin)
                            srun.stdin.close()
                    elif chunk := os.read(key.fd, 1 << 16):
                        key.data.extend(chunk)
                    else:
                        pipes.unregister(key.fileobj)
                started = started or mark in out
                end = re.search(rb"\n%s (\d+)\n" % mark, out[-4096:])
                if end and mark + b"." in err:
                    return int(end[1]), _between(out, mark), _between(err, mark)
                if not started and time.monotonic() > deadline:
                    raise SlurmError(not_started(self.node, self.patience, err))
        raise SlurmError(broken_off(self.node, started, err))


def step_on(host: str, job: str | None, patience: int) -> Step:
    if not job:
        raise SlurmError("srun needs a job. Run this inside salloc or sbatch, or set ansible_srun_job.")
    gpus = _gpus_by_node(str(job))
    node = host if host in gpus else host.partition(".")[0]
    if node not in gpus:
        raise SlurmError(f"{host} is no node of the job {job}. Call the host as Slurm does, or leave it out.")
    return Step(str(job), node, gpus, max(1, patience))


@functools.cache
def _gpus_by_node(job: str) -> dict[str, int]:
    """Slurm is asked once in a run, by the first worker that gets here."""
    with open(Path(constants.DEFAULT_LOCAL_TMP, f"gpuops-job-{quote(job, safe='')}"), "a+", encoding="utf-8") as kept:
        fcntl.flock(kept, fcntl.LOCK_EX)
        kept.seek(0)
        if text := kept.read():
            return dict(json.loads(text))
        gpus = Scontrol().job(job)
        json.dump(gpus, kept)
        return gpus


def new_mark() -> str:
    """A random word that tells our lines from all else that a step prints."""
    return f"gpuops-{os.urandom(8).hex()}"


def one_line(command: str) -> bytes:
    """Encode a command as one line, for the shell's `read -r` and `printf %b`."""
    return command.replace("\\", "\\\\").replace("\n", "\\n").encode(errors="surrogateescape") + b"\n"


def start(argv: list[str]) -> subprocess.Popen[bytes]:
    env = {name: value for name, value in os.environ.items() if not _NOT_FOR_US.fullmatch(name)}
    pipe = subprocess.PIPE
    try:
        srun = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, env=env)
    except OSError as error:
        raise SlurmError(f"srun could not be started: {error.strerror}. Use a host with Slurm's commands.") from None
    if srun.stdin:
        os.set_blocking(srun.stdin.fileno(), False)
    return srun


def reap(sruns: Iterable[subprocess.Popen[bytes]]) -> None:
    """Wait briefly for these processes, and kill any that have not ended."""
    deadline = time.monotonic() + STOP_S
    for srun in sruns:
        with contextlib.suppress(subprocess.TimeoutExpired):
            srun.wait(max(0, deadline - time.monotonic()))
        srun.kill()


def not_started(node: str, seconds: float, err: bytearray) -> str:
    return f"No job step started on {node} in {seconds:g} s. {_said(err)}"


def broken_off(node: str, started: bool, err: bytearray) -> str:
    return f"The job step on {node} {'was cut off' if started else 'did not start'}. {_said(err)}"


def _folded(names: Iterable[str]) -> str:
    """A host list with brackets only at the ends of names, which is all that Slurm 22.05 reads."""
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(name.rstrip("0123456789"), []).append(name)
    return ",".join(map(fold_hosts, families.values()))


def send(descriptor: int, data: memoryview) -> memoryview:
    """Write what the pipe takes now, and return the rest."""
    try:
        return data[os.write(descriptor, data[: 1 << 16]) :]
    except BrokenPipeError:
        return data[:0]


def _between(stream: bytearray, mark: bytes) -> bytes:
    """The command's own output, without what srun and Slurm's prologs print."""
    return bytes(stream.partition(mark + b"\n")[2].rpartition(b"\n" + mark)[0])


def _said(err: bytearray) -> str:
    return " ".join(re.sub(r"gpuops-[0-9a-f]{16}", "", err.decode("utf-8", "replace")).split())[-400:]
