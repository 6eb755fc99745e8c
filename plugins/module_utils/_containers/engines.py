"""The one place that picks the container engine, builds GPU flags for it, and runs a command in an image."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import resource
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._base import process
from .._base.errors import InputError
from .._base.findings import UnavailableError, by_role
from . import provider

ENGINES = ("docker", "podman")
LABEL = "gpuops.rocm.transient"  # on every container that must not outlive its task
WORKSPACE_LABEL, PRIMUS_LABEL = "gpuops.rocm.workspace", "gpuops.rocm.primus"  # on those that stay
ENGINE_TIMEOUT_S = 30
# Podman's own limit is 2,048, threads included. This is the kernel's most: some runtimes turn -1, "none", into 1.
ALL_TASKS = f"--pids-limit={1 << 22}"

# The engine's own client obeys these, so they cannot travel in its environment. They hold paths, not secrets.
_CLIENT_VARIABLES = re.compile(r"PATH|HOME|TMPDIR|(LD|XDG|DOCKER|CONTAINERS?)_\w+")
PULL_IT = by_role("setup", "container_images", "Add it to rocm_images, then:")


class Engine(NamedTuple):
    name: str  # what it is, which for podman-docker is not what it is called
    program: str
    rootless: bool = False
    runtime: str = ""
    selinux: bool = False
    limits_tasks: bool = False


def check_image_name(image: str, name: str = "image") -> None:
    if not re.fullmatch(r"[A-Za-z0-9\[][\w.:/@\[\]-]*", image, re.ASCII):
        raise InputError(f"{name} is {image!r}. Give a name such as docker.io/rocm/pytorch:TAG, or NAME@sha256:DIGEST.")


def find_engine(wanted: str | None = None, image: str | None = None) -> Engine:
    """The wanted engine; else the first that answers this user and holds ``image``."""
    if image is not None:
        check_image_name(image)
    names = [wanted] if wanted else ENGINES
    problems = []
    for program in filter(None, map(shutil.which, names)):
        try:
            engine = _ask(program)
        except UnavailableError as problem:
            problems.append(problem)
            continue
        if image is None or has_image(engine, image):
            return engine
        summary = f"The image {image} is not in this user's {engine.name} store, and a check never pulls."
        problems.insert(0, UnavailableError(summary, PULL_IT))
    if problems:
        raise problems[0]
    raise UnavailableError(f"There is no {' or '.join(names)} on the PATH.", by_role("setup", "container_engine"))


def default_engine() -> str:
    """The one installed, else Docker."""
    return next(filter(shutil.which, ENGINES), ENGINES[0])


def engine_for_changes(wanted: str | None, check_mode: bool) -> Engine:
    """The engine that a role starts containers with. In check mode, an earlier role may be about to install it."""
    name = wanted or default_engine()
    try:
        return find_engine(name)
    except UnavailableError:
        if check_mode:
            return Engine(name, shutil.which(name) or f"/usr/bin/{name}")
        raise


def held_name(engine: Engine, names: Sequence[str], check_mode: bool) -> str:
    """The first of an image's names that the store knows. In check mode, it may be about to be pulled."""
    held = next((name for name in names if has_image(engine, name)), None)
    if held is None and not check_mode:
        raise InputError(f"The image {names[0]} is not in this user's {engine.name} store. Pull it first.")
    return held or names[0]


def has_image(engine: Engine, image: str) -> bool:
    return process.run([engine.program, "image", "inspect", "--format", "{{.Id}}", image], ENGINE_TIMEOUT_S).rc == 0


def _ask(program: str) -> Engine:
    result = process.run([program, "info", "--format", "{{json .}}"], ENGINE_TIMEOUT_S)
    try:
        info = json.loads(result.stdout)
    except ValueError:
        info = None
    if result.rc == 0 and isinstance(info, dict) and not info.get("ServerErrors"):
        return describe(program, info)
    errors = (info.get("ServerErrors") if isinstance(info, dict) else None) or result.stderr.strip().splitlines()
    why = f"no answer in {ENGINE_TIMEOUT_S} s" if result.timed_out else errors[-1] if errors else "no message"
    fix = by_role("setup", "container_engine", "Use become, or let this user reach the engine:")
    raise UnavailableError(f"{os.path.basename(program)} does not work for this user: {why}", fix)


def describe(program: str, info: Mapping[str, Any]) -> Engine:
    """The engine that printed this ``info``."""
    if "host" in info:
        security, runtime = info["host"].get("security", {}), info["host"].get("ociRuntime", {}).get("name", "")
        rootless, selinux = bool(security.get("rootless")), bool(security.get("selinuxEnabled"))
        limits_tasks = _limits_tasks(info["host"], rootless)
        return Engine("podman", program, rootless, os.path.basename(runtime), selinux, limits_tasks)
    options = [option.split(",")[0] for option in info.get("SecurityOptions") or []]
    runtime = info.get("DefaultRuntime", "")
    return Engine("docker", program, "name=rootless" in options, runtime, "name=selinux" in options)


def _limits_tasks(host: Mapping[str, Any], rootless: bool) -> bool:
    """Whether this Podman can set a limit. Where it cannot, to name one stops the container from starting."""
    delegated = (host.get("cgroupVersion"), host.get("cgroupManager")) == ("v2", "systemd")
    return "pids" in (host.get("cgroupControllers") or ()) and (delegated or not rootless)


def gpu_flags(engine: Engine, render_minors: Collection[int] | None = None, dev: str = "/dev") -> list[str]:
    """Flags of ``run`` or ``create`` that give a container the GPUs (all, or these render nodes) and RDMA ports."""
    if render_minors is None:
        render_minors = _of_slurm_job(dev)
    gpus = ["dri"] if render_minors is None else [f"dri/renderD{minor}" for minor in sorted(render_minors)]
    devices = [path for path in (f"{dev}/{name}" for name in ("kfd", *gpus, "infiniband")) if _device_files(path)]
    flags = [f"--device={path}" for path in devices]
    if not engine.rootless:
        # By number: `render` has another id inside the image, or is not there at all.
        groups = {os.stat(file).st_gid for path in devices for file in _device_files(path)}
        flags += [f"--group-add={group}" for group in sorted(groups - {0})]
    elif engine.name == "podman" and engine.runtime == "crun":
        flags.append("--group-add=keep-groups")  # the host's groups have no number in a user namespace
    flags += ["--ipc=host", "--security-opt=seccomp=unconfined"]
    if provider.ASKED.exists():
        flags += provider.flags()
    if engine.selinux:
        flags.append("--security-opt=label=disable")
    if engine.limits_tasks:
        flags.append(ALL_TASKS)
    return flags + [f"--ulimit={name}={most}:{most}" for name, most in _limits(engine).items()]


def _of_slurm_job(dev: str) -> list[int] | None:
    """The render nodes that a confined job may open. Docker's daemon would start a container outside those limits."""
    if "SLURM_JOB_ID" not in os.environ:
        return None
    nodes = glob.glob(f"{glob.escape(dev)}/dri/renderD*")
    own = [int(path.rpartition("D")[2]) for path in nodes if os.access(path, os.R_OK | os.W_OK)]
    return own if len(own) < len(nodes) else None


def _device_files(path: str) -> list[str]:
    paths = glob.glob(f"{glob.escape(path)}/*") if os.path.isdir(path) else [path]
    return [path for path in paths if os.path.exists(path) and not os.path.isdir(path)]


def _limits(engine: Engine) -> dict[str, int]:
    """The most locked memory that can be had (-1: all). To ask for more stops the container from starting."""
    if engine.name == "docker":
        return {} if engine.rootless else {"memlock": -1}  # the daemon's limits count; a rootless one's are unknown
    if not engine.rootless and _may_raise_limits():
        return {"memlock": -1}
    # One --ulimit makes Podman drop all those of containers.conf for its own, which may be more than can be had.
    kinds = {"memlock": resource.RLIMIT_MEMLOCK, "nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    return {name: resource.getrlimit(kind)[1] for name, kind in kinds.items()}


def _may_raise_limits() -> bool:
    """Root may not, inside a system container. Only a child can try: a lowered limit might stay lowered."""
    return process.run(["/bin/sh", "-c", "ulimit -l 0 && ulimit -l unlimited"], ENGINE_TIMEOUT_S).rc == 0


def env_flags(env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Flags that name the variables, and what to add to the client's environment, where ``ps`` cannot see it."""
    flags, values = [], {}
    for name, value in env.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise InputError(f"{name!r} cannot name an environment variable. Use letters, digits and underscores.")
        if _CLIENT_VARIABLES.fullmatch(name):
            flags.append(f"--env={name}={value}")
        else:
            flags.append(f"--env={name}")
            values[name] = str(value)
    return flags, values


def run_arguments(
    engine: Engine,
    name: str,
    image: str,
    command: Sequence[str],
    env: Mapping[str, str] | None = None,
    flags: Sequence[str] = (),
    render_minors: Collection[int] | None = None,
) -> tuple[list[str], dict[str, str]]:
    """The command line that runs ``command`` on the GPUs and the host's network, and the environment that it needs."""
    check_image_name(image)
    variables, values = env_flags(env or {})
    argv = [
        engine.program, "run", "--pull=never", f"--name={name}", "--network=host", *gpu_flags(engine, render_minors),
        *variables, *flags, f"--entrypoint={command[0]}", image, *command[1:],
    ]  # fmt: skip
    return argv, values


@contextlib.contextmanager
def transient(
    engine: Engine, image: str, command: Sequence[str], env: Mapping[str, str] | None = None, flags: Sequence[str] = ()
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """``run_arguments`` for a container that is removed when the block ends, and also when this process is killed."""
    name = f"gpuops-{os.urandom(6).hex()}"
    own = ["--rm", "--interactive", f"--label={LABEL}=true", "--stop-timeout=0"]
    argv, values = run_arguments(engine, name, image, command, env, [*own, *flags])
    # The guard acts when its input closes, however that comes about. If we were killed, the engine may still have
    # been creating the container, hence the second try.
    script = 'read -r orderly || { "$@"; sleep 3; }; exec "$@"'
    guard = subprocess.Popen(
        ["/bin/sh", "-c", script, "gpuops-guard", engine.program, "rm", "--force", name],
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
    )  # fmt: skip
    try:
        yield argv, values
    finally:
        try:
            guard.communicate(b"yes\n", ENGINE_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            guard.kill()


def run(
    engine: Engine,
    image: str,
    command: Sequence[str],
    timeout: float,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    flags: Sequence[str] = (),
) -> process.Result:
    """Like ``process.run``, inside ``image``. Status 125 is the engine's failure; 126 and 127, no such command."""
    with transient(engine, image, command, env, flags) as (argv, values):
        return process.run(argv, timeout, stdin=stdin, env=values)
