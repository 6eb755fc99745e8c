"""The launcher slurm: the first node's supervisor runs one srun, whose tasks are what the launcher ssh would start.

Not through `primus-cli slurm`: it insists on the first node's host name as the meeting place, picks the engine itself,
differently by release, and before v26.5 cannot do without a container.
"""

import shlex

from ...module_utils._containers import engines
from ...module_utils._containers.kinds.base import Container
from ...module_utils._workloads.primus import upstream
from . import commands
from .commands import Job, Launch

BEGINS = r"^ *\d+: gpuops: \S+ begins"
# node[07-09],gpu1 gives node07. Under Pyxis the prolog runs in the image, which has no scontrol.
FIRST_NODE = r"""$(echo "$SLURM_JOB_NODELIST" | sed -E 's/\[([0-9]+)[^]]*\]/\1/g; s/,.*//')"""
PRIMUS_PLACE = ("NODE_RANK", "MASTER_ADDR", "MASTER_PORT")
TORCHRUN_PLACE = tuple(f"PET_{name}" for name in PRIMUS_PLACE)  # it reads each of its options from such a variable


def plan(job: Job) -> tuple[Launch, dict[str, str]]:
    """The first node's launch, and the files that every node needs in the job's work folder."""
    first = job.nodes[0]
    work, env = first.host.answer["work"], commands.variables(job, first)
    files, options = {"prolog": _prolog(job)}, [*_options(job), f"--task-prolog={work}/prolog"]
    if job.is_primus:
        env["NNODES"], task = str(len(job.nodes)), upstream.direct(commands.primus_arguments(first))
    else:
        task = commands.torchrun(job, first.ready.get("python", "python3"), commands.script_path(first))
    if first.ready.get("in_srun"):
        container = _container(job, task, env)  # the prolog runs inside it
        mounts = engines.full_mounts([work, *container.mounts])
        flags, env = commands.engine(first).srun_options(container._replace(mounts=mounts))
        options += flags
    elif "image" in first.ready:
        engine = commands.engine(first)
        task, env = engine.command(_container(job, task, env))
        if removal := engine.removal(job.unique):
            files["epilog"] = f"#!/bin/sh\nexec {shlex.join(removal)} >/dev/null 2>&1\n"
            options.append(f"--task-epilog={work}/epilog")
    elif job.is_primus:
        task, env = upstream.on_bare_metal(first.ready["paths"]["env_dir"], env, task), {}
    argv = ["srun", *options, *job.settings["train_slurm_args"], *task]
    clean_up = ["scancel", f"--name={job.unique}"]
    return {**commands.common(job, first), "argv": argv, "env": env, "clean_up": clean_up, "begins": BEGINS}, files


def _options(job: Job) -> list[str]:
    first, names = job.nodes[0], ",".join(node.ready["slurm_name"] for node in job.nodes)
    gres = [f"--gres=gpu:{first.gpus}"] if first.ready["slurm_has_gpus"] else []
    return [
        f"--job-name={job.unique}", f"--nodes={len(job.nodes)}", f"--nodelist={names}", "--ntasks-per-node=1",
        *gres, "--exclusive", *_cores(job), "--mem=0", "--cpu-bind=none",
        "--export=ALL", "--label", "--kill-on-bad-exit=1",
    ]  # fmt: skip


def _cores(job: Job) -> list[str]:
    """With --exclusive a task gets only the cores that it asks for, one by default, and srun refuses --whole."""
    if any(word.startswith(("-c", "--cpus-per-")) for word in job.settings["train_slurm_args"]):
        return []
    return [f"--cpus-per-task={min(node.ready['slurm_cpus'] for node in job.nodes)}"]


def _place(job: Job) -> tuple[str, ...]:
    return PRIMUS_PLACE if job.is_primus else TORCHRUN_PLACE


def _container(job: Job, task: list[str], env: dict[str, str]) -> Container:
    """One container definition for all nodes.

    It is passed the variables that the prolog sets, and has every node's id of the group render.
    """
    container = commands.container(job, job.nodes[0], task, env)
    fabric = [name for node in job.nodes for name in node.ready["fabric_env"]]
    groups = [flag for node in job.nodes for flag in node.ready["gpu_flags"] if flag.startswith("--group-add=")]
    return container._replace(
        passed=list(dict.fromkeys([*fabric, *_place(job), *container.passed])),
        flags=list(dict.fromkeys([*container.flags, *groups])),
    )


def _prolog(job: Job) -> str:
    """The task prolog. Slurm runs it before each node's task, and obeys the lines that it prints."""

    def case(subject: str, exports: list[dict[str, str]]) -> list[str]:
        arms = [
            f"  {shlex.quote(node.ready['slurm_name'])}) printf 'export %s\\n' "
            f"{shlex.join(f'{name}={value}' for name, value in own.items())} ;;"
            for node, own in zip(job.nodes, exports)
            if own
        ]
        return [f"case {subject} in", *arms, "esac"] if arms else []

    stated, (rank, address, port) = job.settings["train_env"], _place(job)
    fabric = [{name: v for name, v in node.ready["fabric_env"].items() if name not in stated} for node in job.nodes]
    addresses = [{address: commands.meeting_address(node), port: node.ready["port"]} for node in job.nodes]
    lines = ["#!/bin/sh", 'echo "print gpuops: $SLURMD_NODENAME begins"', f'echo "export {rank}=$SLURM_NODEID"']
    lines += case(FIRST_NODE, addresses)
    return "\n".join([*lines, *case("$SLURMD_NODENAME", fabric), ""])
