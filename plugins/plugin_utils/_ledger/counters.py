"""Each host's error counters from run to run. They are kept on the controller, since validation changes no node."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable, NamedTuple, TypeVar
from urllib.parse import quote

from ...module_utils._base import files
from ...module_utils._base.errors import InputError
from ...module_utils._node.facts import counters
from .._run import inventory
from .._run.actions import NodeAction
from .folder import make, place

T = TypeVar("T")
MOST_NAMESAKES = 8


def former_place(report_dir: str | None) -> str:
    """Where 0.1.0 kept the counters by default."""
    return os.path.abspath(os.path.expanduser(os.path.join(report_dir or "reports", ".history")))


def _digest(text: str | None) -> str:
    return hashlib.sha256(str(text).encode(errors="replace")).hexdigest()[:12]


def _modified(path: Path) -> float:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime
    return 0


class Counters(NamedTuple):
    """Other clusters may have a host of this name, so each boot has its own file."""

    folder: str
    host: str
    inventory: str
    former: str = ""

    @property
    def _own(self) -> Path:
        return Path(self.folder, "hosts", quote(self.host, safe="").replace(".", "%2E"))

    def _newest(self, boot: str = "*", inventory: str = "*") -> list[Path]:
        return sorted(self._own.glob(f"{boot}-{inventory}.json"), key=_modified, reverse=True)

    def _from_the_first_release(self) -> dict[str, Any]:
        paths = (Path(folder, f"{quote(self.host, safe='')}.json") for folder in (self.folder, self.former) if folder)
        return next(filter(None, map(counters.read, paths)), {})

    def likeliest(self) -> dict[str, Any]:
        found = self._newest(inventory=_digest(self.inventory)) or self._newest()
        return counters.read(found[0]) if found else self._from_the_first_release()

    def of_boot(self, boot_id: str | None) -> dict[str, Any]:
        found = self._newest(boot=_digest(boot_id))
        history = counters.read(found[0]) if found else self._from_the_first_release()
        return history if history.get("boot_id") == boot_id else {}

    def save(self, history: Mapping[str, Any]) -> None:
        """It takes the place of what was kept of this boot or of this inventory's host, unless that is unreadable."""
        boot, source = _digest(history["boot_id"]), _digest(self.inventory)
        outdated = {*self._newest(boot=boot), *self._newest(inventory=source), *self._newest()[MOST_NAMESAKES:]}
        for path in outdated:
            files.read_json(path, counters.checked, "Delete it, to start its counters afresh.")
        target = self._own / f"{boot}-{source}.json"
        make(self.folder, self._own)
        files.write_new(target, json.dumps(history), 0o644)
        for path in outdated - {target}:
            path.unlink(missing_ok=True)

    @property
    def _request(self) -> Path:
        return self._own / f"reboot-{_digest(self.inventory)}"

    def note_reboot(self) -> None:
        """We reboot it, or tell the user to. A folder that cannot be written is the gate's to report."""
        with contextlib.suppress(OSError):
            make(self.folder, self._own)
            files.write_new(self._request, "", 0o644)

    def reboot_noted_at(self) -> float:
        return _modified(self._request)


def of(variables: Mapping[str, Any], render: Callable[[Any], Any], folder: str | None = None) -> Counters:
    given = [render(variables.get(name)) for name in ("validate_history_dir", "rocm_report_dir")]
    host, source = variables["inventory_hostname"], inventory.source(variables)
    return Counters(
        place(folder or (given[0] and str(given[0]))), host, source, former_place(given[1] and str(given[1]))
    )


class CountersAction(NodeAction):
    """For the modules that judge a node's error counters against its history."""

    def once(self, function: Callable[..., T], *arguments: Any) -> T:
        """What must be from before a call. ``_run.together`` replaces this and ``now``, as it does ``call``."""
        return function(*arguments)

    def now(self) -> float:
        return time.time()

    def call_with_history(self, module: str, given: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(given)
        folder = arguments.pop("history_dir", None)
        kept = of(variables, self._templar.template, folder) if folder and not arguments.get("history") else None
        if kept:
            arguments["history"] = self.once(Counters.likeliest, kept)
        result = self.call(module, arguments, variables)
        # The limits and groups of an old login say nothing of a job's. Only SSH can log in anew.
        if result.pop("stale_login", False) and self._connection.transport == "ssh":
            self.discard(result, variables)
            self._connection.reset()
            result = self.call(module, arguments, variables)
        boot_id = result.get("history", {}).get("boot_id")
        if kept and boot_id not in (None, arguments["history"].get("boot_id")) and (its_own := kept.of_boot(boot_id)):
            result = self.call(module, {**arguments, "history": its_own}, variables)
        result.pop("stale_login", None)
        return result

    def discard(self, result: dict[str, Any], variables: dict[str, Any]) -> None:
        """Remove what a call that is to be repeated has left on the node."""

    def check_node(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        """Run node_check, keep the history that it returns, and bound the offset of the node's clock."""
        folder, host = arguments.get("history_dir"), variables["inventory_hostname"]
        before = self.now()
        result = self.call_with_history("gpuops.rocm.node_check", arguments, variables)
        after = self.now()
        clock = result.pop("clock", None)
        if clock and result["facts"]["source"] != "bundle":
            # The module began after `before` and ended before `after`, however long Ansible took on either side.
            result["clock_offset_s"] = [round(clock[1] - after, 3), round(clock[0] - before, 3)]
            if folder:
                try:
                    of(variables, self._templar.template, folder).save(result["history"])
                except PermissionError:
                    pass  # the site's ledger, of which the summary says that this user may not write it
                except (OSError, InputError) as error:
                    self._display.warning(f"The error counters of {host} were not kept for the next run: {error}")
        return result
