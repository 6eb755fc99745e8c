"""One version of a server's settings. The node keeps the last that worked, to go back to."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from ..._base import files
from ..._system import systemd
from ..._system.changes import Changes, read
from ..placement import claims
from . import unit
from .model import Model, Shape


class Release(NamedTuple):
    name: str
    unit: str
    api_key: str | None
    host: str
    port: int
    served_name: str
    size: int
    cache_dir: str
    model: Model
    claim: claims.Claim

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}/v1"

    def runs_as(self, other: Release | None) -> bool:
        return other is not None and (self.unit, self.api_key) == (other.unit, other.api_key)


def claim_key(name: str) -> str:
    return f"vllm.{name}"


def _path(name: str) -> Path:
    return unit.PRIVATE / f"{name}.json"


def last_working() -> dict[str, Release]:
    found = {}
    for path in sorted(unit.PRIVATE.glob("*.json")):
        record: Any = claims.read_record(path, Release._fields)
        model = Model(**{**record["model"], "shape": Shape(**record["model"]["shape"])})
        found[path.stem] = Release(**{**record, "model": model, "claim": claims.Claim(**record["claim"])})
    return found


def is_installed(release: Release) -> bool:
    on_disk = read(unit.UNITS / unit.name_of(release.name)), read(unit.key_file(release.name))
    return on_disk == (release.unit, unit.key_text(release.api_key))


def install(changes: Changes, release: Release) -> None:
    _write_private(changes, unit.key_file(release.name), unit.key_text(release.api_key))
    systemd.Unit(unit.name_of(release.name), wanted_by=None).install(changes, release.unit)  # enabled once it works


def remember(changes: Changes, release: Release) -> None:
    model = {**release.model._asdict(), "shape": release.model.shape._asdict()}
    record = {**release._asdict(), "model": model, "claim": release.claim._asdict()}
    _write_private(changes, _path(release.name), files.dump_json(record))
    claims.save(changes, release.claim)


def erase(changes: Changes, name: str) -> None:
    for path in (unit.UNITS / unit.name_of(name), unit.key_file(name), _path(name)):
        claims.remove(changes, path)
    claims.release(changes, claim_key(name))


def _write_private(changes: Changes, path: Path, text: str) -> None:
    """Write a file for root alone. It shows no diff, since it holds the API key."""
    if not files.has_content(path, text) and changes.record(f"write {path}"):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.parent.chmod(0o700)
        files.write_new(path, text, 0o600)
