"""Fetch a project's source at a pinned ref, build it in a temporary folder, and record the build's inputs."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._base import files, process
from .._base.errors import InputError

STAMP = "gpuops-build.json"
FETCH_TIMEOUT_S = 180
MAKE = ("make", f"-j{min(os.cpu_count() or 1, 16)}")

_NO_ROUTE = r"Could not resolve|Failed to connect|Couldn't connect|timed out|unreachable|CONNECT|unable to connect"
_GIT_ENV = {"GIT_TERMINAL_PROMPT": "0", "GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "30"}


class BuildError(InputError):
    """The message names the cause and the fix."""


class NoRouteError(BuildError):
    pass


class Project(NamedTuple):
    name: str
    variables: str  # the prefix of its role's variables
    off: str  # the value of its variable `build` that turns the build off
    limit: str  # what limits the build's time

    def fetch(self, repository: str, ref: str, folder: Path, timeout: float = FETCH_TIMEOUT_S) -> str:
        """Clone the repository into ``folder``, check out ``ref``, and return its commit."""
        argv = ["git", "clone", "-q", "--no-checkout", "--", repository, str(folder)]
        cloned = process.run(argv, timeout, env=_GIT_ENV)
        if cloned.rc != 0:
            kind = NoRouteError if cloned.timed_out or re.search(_NO_ROUTE, cloned.stderr) else BuildError
            raise kind(
                f"{self.name} cannot be fetched from {repository}: {self.why(cloned)} Point {self.variables}repository "
                f"at a copy that the node can reach, or set {self.variables}build to {self.off}."
            )
        for name in (ref, f"origin/{ref}"):
            if process.run(["git", "checkout", "-q", "--detach", name, "--"], timeout, cwd=str(folder)).rc == 0:
                return process.run(["git", "rev-parse", "HEAD"], timeout, cwd=str(folder)).stdout.strip()
        raise BuildError(f"{repository} has no commit or tag {ref}. Correct {self.variables}ref.")

    def why(self, result: process.Result) -> str:
        if result.timed_out:
            return f"it ran out of time ({self.limit})."
        lines = result.stderr.strip().splitlines() or ["no message"]
        first = next((line for line in lines if re.search(r"\b(error|fatal):", line)), lines[0])
        return first[:500].rstrip(".") + "."

    def failure(self, ref: str, why: str) -> BuildError:
        return BuildError(
            f"{self.name} {ref} did not build: {why} Choose a {self.variables}ref that suits this ROCm, or set "
            f"{self.variables}build to {self.off}."
        )


def check(arguments: Mapping[str, Any], prefix: str, paths: Iterable[str] = ("rocm_path",)) -> None:
    """Refuse a bad repository, ref or path. ``prefix`` is what the role puts before each argument's name."""
    repository, ref = arguments[f"{prefix}repository"], arguments[f"{prefix}ref"]
    if re.match(r"https?://[^/]*@", repository, re.IGNORECASE):
        raise InputError(f"{prefix}repository holds a login, which ps would show. Use a git credential helper.")
    if not re.fullmatch(r"[\w/][!-~]*", repository) or re.match(r"\w+::", repository):
        raise InputError(f"{prefix}repository is {repository!r}. Give a git URL, or an absolute path on the node.")
    if not re.fullmatch(r"\w[\w./+-]*", ref, re.ASCII):
        raise InputError(f"{prefix}ref is {ref!r}. Give a commit or a tag.")
    for name in (prefix + path for path in paths):
        if not re.fullmatch(r"/[\w./+@-]+", arguments[name]):
            raise InputError(f"{name} is {arguments[name]!r}. Give an absolute path with no spaces.")


def recipe(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs of every build. When one of them changes, the project is built again."""
    version = Path(arguments["rocm_path"], ".info/version")
    return {
        **{name: arguments[name] for name in ("repository", "ref", "rocm_path")},
        "rocm_version": version.read_text(errors="replace").strip() if version.is_file() else None,
    }


def missing_tools(*others: str) -> list[str]:
    """The packages to install for git, make, g++, and for other programs that are named like their package."""
    compiler = "g++" if os.path.exists("/etc/debian_version") else "gcc-c++"
    tools = {"git": "git", "make": "make", "g++": compiler, **{name: name for name in others}}
    return [package for tool, package in tools.items() if not shutil.which(tool)]


@contextlib.contextmanager
def drafts(prefix: Path) -> Iterator[Path]:
    """A folder to build in, so that nothing that is installed is touched until the new build has succeeded."""
    os.umask(0o022)
    prefix.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".build-", dir=prefix) as folder:
        yield Path(folder)


def install(programs: Mapping[str, Iterable[Path]], record: Mapping[str, Any], prefix: Path) -> None:
    """Move the programs into their folders under ``prefix``, and then write the stamp."""
    for place, own in programs.items():
        (prefix / place).mkdir(exist_ok=True)
        for program in own:
            program.replace(prefix / place / program.name)
    files.write(prefix / STAMP, files.dump_json(record))


def stamp(prefix: str | Path, strict: bool = False) -> dict[str, Any]:
    """What our build in ``prefix`` was made from; empty if there is none. ``strict`` refuses a newer release's."""
    with contextlib.suppress(files.DamagedFileError if strict else InputError):
        return files.read_json(f"{prefix}/{STAMP}", dict, "") or {}
    return {}
