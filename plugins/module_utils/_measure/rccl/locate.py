"""Find a program of rccl-tests, in an image or on the host."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._base import process
from ..._base.findings import by_hand, by_role
from ..._containers import engines
from ..._containers.engines import UnavailableError
from ..._system.source import stamp

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
PREFIX = "/opt/gpuops/rccl-tests"
WITH_MPI = "bin-mpi"  # beside bin
# Where Azure's images, AMD's Dockerfiles and ROCm's packages put them.
FOLDERS = ("/opt/rccl-tests/build", "/opt/rccl-tests", "/workspace/rccl-tests/build", "/opt/rocm/bin")
SEARCH_TIMEOUT_S = 120  # a first start of a large image can be slow

_SEARCH = 'for p; do p=$(command -v "$p") && [ -f "$p" ] && [ -x "$p" ] && exec echo "$p"; done; exit 3'


class Program(NamedTuple):
    path: str
    image: str | None = None
    engine: engines.Engine | None = None
    libraries: str | None = None  # of the ROCm and MPI that we built it against

    def run(self, arguments: Sequence[str], timeout: float, env: Mapping[str, str]) -> process.Result:
        if self.engine and self.image:
            return engines.run(self.engine, self.image, [self.path, *arguments], timeout, env=env)
        return process.run([self.path, *arguments], timeout, env=self.with_libraries(env))

    def with_libraries(self, env: Mapping[str, str]) -> Mapping[str, str]:
        if not self.libraries:
            return env
        given = env.get("LD_LIBRARY_PATH") or os.environ.get("LD_LIBRARY_PATH")
        return {**env, "LD_LIBRARY_PATH": f"{given}:{self.libraries}" if given else self.libraries}


def find(collective: str, binary: str | None, prefix: str, images: Sequence[str], engine: str | None) -> Program:
    """Find the program. The image is searched before the host, because jobs use the image's RCCL."""
    name = f"{collective}_perf"
    problem = None
    try:
        found = _in_image(_places(name, binary), images, engine) if images else None
    except UnavailableError as error:
        found, problem = None, error
    found = found or on_host(name, binary, prefix)
    if found:
        return found
    if problem:
        raise UnavailableError(
            f"The host has no {name}, and the image cannot be searched. {problem.summary}", problem.fix
        )
    where = f"in {images[0]} or on the host" if images else "on the host"
    if binary:
        raise UnavailableError(
            f"There is no {name} at {binary} {where}.", by_hand("setup", "Correct rccl_tests_binary, or unset it.")
        )
    advice = "Name an image that has it in rccl_tests_image, or build it where the host has ROCm's compiler"
    fix = by_role("setup", "rccl_tests", f"{advice} and RCCL's headers:")
    raise UnavailableError(f"There is no {name} {where}.", fix)


def on_host(name: str, binary: str | None, prefix: str) -> Program | None:
    ours = f"{prefix}/bin/{name}"
    places = _places(name, binary)
    path = next(filter(None, map(shutil.which, places if binary else [ours, *places])), None)
    rocm = stamp(prefix).get("rocm_path") if path == ours else None
    return Program(path, libraries=f"{rocm}/lib" if rocm else None) if path else None


def with_mpi(prefix: str) -> tuple[Program, str] | None:
    """Our all_reduce_perf for several nodes, and the mpirun that goes with it."""
    built, path = stamp(prefix), f"{prefix}/{WITH_MPI}/all_reduce_perf"
    if not built.get("mpi") or not shutil.which(path):
        return None
    return Program(path, libraries=f"{built['rocm_path']}/lib:{built['mpi']['libraries']}"), built["mpi"]["mpirun"]


def _places(name: str, binary: str | None) -> list[str]:
    if not binary:
        return [name, *(f"{folder}/{name}" for folder in FOLDERS)]
    if os.path.basename(binary) in [f"{collective}_perf" for collective in COLLECTIVES]:
        return [os.path.join(os.path.dirname(binary), name)]  # one program's path also finds its siblings
    return [os.path.join(binary, name), binary]


def _in_image(places: list[str], images: Sequence[str], wanted_engine: str | None) -> Program | None:
    problems = []
    for image in images:
        try:
            engine = engines.find_engine(wanted_engine, image)
        except UnavailableError as error:
            problems.append(error)
            continue
        result = engines.run(engine, image, ["/bin/sh", "-c", _SEARCH, "sh", *places], SEARCH_TIMEOUT_S)
        if result.rc not in (0, 3):
            why = "no answer" if result.timed_out else result.stderr.strip().rpartition("\n")[2]
            raise UnavailableError(f"{engine.name} cannot start {image}: {why}", by_role("setup", "container_engine"))
        return Program(result.stdout.strip(), image, engine) if result.rc == 0 else None
    raise problems[0]
