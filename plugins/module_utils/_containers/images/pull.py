"""Pull the pinned images that a store lacks: mirrors first, with retries, a deadline and progress."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from typing import Any

from ..._base import process, signals
from ..._base.errors import InputError
from ..._catalog.engines import DEFAULTS, is_image_file
from ..._node import expectations
from ..._system import background
from ..._system.background import Worker
from .. import engines
from ..kinds.base import Engine, Stored
from . import plan
from .access import Access, pause_s
from .client import ImageError
from .reference import Reference, sources
from .store import amount, free_bytes

# Errors that a retry cannot cure: a pattern for the engine's message, and the fix.
_PERMANENT_ERRORS = (
    (r"no space left|disk quota", "Free some space, or {store_fix}."),
    (
        r"manifest unknown|manifest for .* not found|sha256:\w+: not found|name unknown|error code: 404",
        "The registry lacks the pinned digest. If it was deleted, lock the tag anew with container_images_update.",
    ),
    (
        r"unauthorized|authentication required|no basic auth|access denied|denied:|invalid username|error code: 40[13]",
        "Check the registry's entry in container_images_logins.",
    ),
    (
        r"x509: |HTTP response to HTTPS client",
        "Give the engine the registry's authority in its certs.d, or allow it in container_images_insecure_registries "
        "(for Docker, also in daemon.json).",
    ),
    (r"insufficient UIDs or GIDs", "Give the user a range in /etc/subuid and /etc/subgid; then podman system migrate."),
    (r"enroot-\w+: failed to set capabilities", "Install the package enroot+caps, which lets users import images."),
    (r"command not found", "Install that program on the node."),
    (r"no matching manifest|no image found in (manifest list|image index)", "Use a tag that is built for this node."),
)


class Puller:
    def __init__(self, engine: Engine, access: Access, timeout: int, worker: Worker) -> None:
        self.engine, self.access, self.timeout, self.worker = engine, access, timeout, worker
        self.root = engine.folders()[0] or "/"

    def carry_out(self, step: plan.Step) -> None:
        self.wanted, self.started, self.free_at_start = step.wanted, time.monotonic(), free_bytes(self.root)
        stored = plan.find(self.engine, step.wanted, self.access)
        if not stored:
            with self.engine.turn(
                step.wanted.image, lambda: self._report_progress("waiting for another node to convert it")
            ):
                stored = plan.find(self.engine, step.wanted, self.access) or self._pull(step.wanted)
        if step.wanted.tag:
            self.engine.tag(stored, step.wanted.tag)

    def _pull(self, wanted: plan.Wanted) -> Stored:
        errors: dict[Reference, ImageError] = {}
        remaining = sources(wanted.image, self.access.mirrors)
        for attempt in range(self.access.retries + 1):
            for _second in range(pause_s(attempt) if attempt else 0):
                self._report_progress(f"waiting to try again ({errors[remaining[0]]})")
                time.sleep(1)
            for source in remaining:
                try:
                    self._pull_from(source, attempt)
                except ImageError as error:
                    errors[source] = error
                else:
                    errors.pop(source, None)
                # Also after an error: on a file system with no locks, another node may have converted it meanwhile.
                if stored := plan.find(self.engine, wanted, self.access):
                    return stored
                if source not in errors:
                    raise ImageError(f"{self.engine.name} pulled {source}, but does not list it. Was it pruned?")
            remaining = [source for source in remaining if errors[source].transient]
            if not remaining:
                break
        raise ImageError(f"Cannot pull {wanted.name}. {' '.join(map(str, errors.values()))}")

    def _pull_from(self, source: Reference, attempt: int) -> None:
        with (
            tempfile.TemporaryDirectory(dir=self.worker.folder) as private,
            tempfile.TemporaryFile() as log,
            self.engine.pulling(source, self.access, private) as (argv, env),
        ):
            child = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={**os.environ, **env},
                start_new_session=True,
            )  # fmt: skip
            try:
                while not _ends_within(child, 0.5):
                    self._report_progress(f"from {source.registry}" + (f", try {attempt + 1}" if attempt else ""))
            finally:
                _end(child)
            if child.returncode != 0:
                log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
                said = (log.read().decode("utf-8", "replace").strip() or "The engine died").splitlines()[-1]
                fix = next((fix for words, fix in _PERMANENT_ERRORS if re.search(words, said, re.IGNORECASE)), None)
                advice = (fix or "").format(store_fix=self.engine.store_fix)
                raise ImageError(f"From {source.registry}: {said.rstrip('.')}. {advice}".strip(), fix is None)

    def _report_progress(self, doing: str) -> None:
        wanted, elapsed = self.wanted, time.monotonic() - self.started
        written = amount(max(0, self.free_at_start - free_bytes(self.root)))
        if elapsed > self.timeout:
            raise TimeoutError(
                f"Pulling {wanted.name} took more than {self.timeout} s ({doing}; {written} written). "
                "Raise container_images_timeout, or name a nearer mirror in container_images_mirrors."
            )
        size = "" if wanted.download_bytes is None else f" ({amount(wanted.download_bytes)} packed)"
        self.worker.report(f"{wanted.name}{size} {doing}: {written} written in {elapsed:.0f} s")


def _end(child: subprocess.Popen[bytes]) -> None:
    """End the child and its whole process group, since a conversion runs many processes."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        signals.to_group(child.pid, number)
        _ends_within(child, 5)
    child.poll()


def _ends_within(child: subprocess.Popen[bytes], seconds: float) -> bool:
    return process.poll(lambda: signals.exit_code(child.pid) is not None, seconds, 0.02)


def converge(arguments: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """The module's result. While that has ``progress``, ask again with the same ``job`` and no images."""
    interval_s = arguments["progress_interval"] if arguments["job"] else None
    if arguments["job"] and not arguments["images"]:
        return background.wait(arguments["job"], interval_s)
    access, images = Access.of(arguments), _wanted(arguments["images"])
    keep_free = expectations.read(expectations.size, arguments["keep_free"], "keep_free")
    # Not the first engine that answers: a user who may not reach Docker yet must not fill Podman's store instead.
    name = arguments["engine"] or next(filter(shutil.which, DEFAULTS), None)
    try:
        engine = engines.find_engine(name).in_folder(arguments["image_dir"])
    except engines.UnavailableError as error:
        if check_mode:  # an earlier role may be about to install it
            return {**_outcome(None, images), "needs_root": name == "docker" and "permission denied" in error.summary}
        raise
    for own in (entry["name"] for entry in arguments["images"] if is_image_file(entry["name"])):
        engines.check_can_run(engine.name, own, "images")
        if not engine.find([own]):
            raise ImageError(f"{engine.why_not(own)}. Copy the whole file to that path on the node.")
    todo = [plan.with_size(step, access) for step in plan.steps(engine, images, access)]
    plan.check_room(engine, todo, keep_free, arguments["unpack_factor"])
    outcome = _outcome(engine.name, [step.wanted for step in todo])
    if check_mode or not todo:
        return outcome

    def work(worker: background.Worker) -> dict[str, Any]:
        puller = Puller(engine, access, arguments["timeout"], worker)
        for step in todo:
            puller.carry_out(step)
        return outcome

    job_id = arguments["job"] or os.urandom(8).hex()
    background.start(job_id, work)
    return background.wait(job_id, interval_s)


def _wanted(entries: list[dict[str, Any]]) -> list[plan.Wanted]:
    if not all(isinstance(entry.get("name"), str) for entry in entries):
        raise InputError("Each of images needs a name. Pass what gpuops.rocm.image_lock returns.")
    return [plan.Wanted.of(entry) for entry in entries if not is_image_file(entry["name"])]


def _outcome(engine: str | None, changed: list[plan.Wanted]) -> dict[str, Any]:
    result = {"changed": bool(changed), "engine": engine, "pulled": [wanted.name for wanted in changed]}
    after = "".join(f"{wanted.image}\n" for wanted in changed)
    return {**result, "diff": {"before": "", "after": after}} if changed else result
