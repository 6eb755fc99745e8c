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
MOST_HOSTS_OF_ONE_NAME = 8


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
    """One host's counter files. Each boot has its own file, since other clusters may have a host of the same name."""

    folder: str
    host: str
    inventory: str
    former: str = ""

    @property
    def _host_folder(self) -> Path:
        return Path(self.folder, "hosts", quote(self.host, safe="").replace(".", "%2E"))

    def _newest(self, boot: str = "*", inventory: str = "*") -> list[Path]:
        return sorted(self._host_folder.glob(f"{boot}-{inventory}.json"), key=_modified, reverse=True)

    def _read_old_layout(self) -> dict[str, Any]:
        paths = (Path(folder, f"{quote(self.host, safe='')}.json") for folder in (self.folder, self.former) if folder)
        return next(filter(None, map(counters.read, paths)), {})

    def best_guess(self) -> dict[str, Any]:
        """The counters to send before the boot id is known: the newest, from this inventory if there are any."""
        found = self._newest(inventory=_digest(self.inventory)) or self._newest()
        return counters.read(found[0]) if found else self._read_old_layout()

    def of_boot(self, boot_id: str | None) -> dict[str, Any]:
        found = self._newest(boot=_digest(boot_id))
        history = counters.read(found[0]) if found else self._read_old_layout()
        return history if history.get("boot_id") == boot_id else {}

    def save(self, history: Mapping[str, Any]) -> None:
        """Replace the files of this boot and of this inventory. Raises InputError if one of them is damaged."""
        boot, source = _digest(history["boot_id"]), _digest(self.inventory)
        outdated = {*self._newest(boot=boot), *self._newest(inventory=source), *self._newest()[MOST_HOSTS_OF_ONE_NAME:]}
        for path in outdated:
            files.read_json(path, counters.checked, "Delete it, to start its counters afresh.")
        target = self._host_folder / f"{boot}-{source}.json"
        make(self.folder, self._host_folder)
        files.write_new(target, json.dumps(history), 0o644)
        for path in outdated - {target}:
            path.unlink(missing_ok=True)

    @property
    def _reboot_marker(self) -> Path:
        return self._host_folder / f"reboot-{_digest(self.inventory)}"

    def note_reboot(self) -> None:
        """Record that a reboot was started or advised. Errors are ignored: the gate reports an unwritable folder."""
        with contextlib.suppress(OSError):
            make(self.folder, self._host_folder)
            files.write_new(self._reboot_marker, "", 0o644)

    def reboot_noted_at(self) -> float:
        return _modified(self._reboot_marker)


def of(variables: Mapping[str, Any], render: Callable[[Any], Any], folder: str | None = None) -> Counters:
    given = [render(variables.get(name)) for name in ("validate_history_dir", "rocm_report_dir")]
    host, source = variables["inventory_hostname"], inventory.source(variables)
    return Counters(
        place(folder or (given[0] and str(given[0]))), host, source, former_place(given[1] and str(given[1]))
    )


class CountersAction(NodeAction):
    """For the modules that judge a node's error counters against its history."""

    def once(self, function: Callable[..., T], *arguments: Any) -> T:
        """Compute a value that must date from before the module call.

        ``_run.together`` overrides this, ``now`` and ``call``.
        """
        return function(*arguments)

    def now(self) -> float:
        return time.time()

    def call_with_history(self, module: str, given: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(given)
        folder = arguments.pop("history_dir", None)
        kept = of(variables, self._templar.template, folder) if folder and not arguments.get("history") else None
        if kept:
            arguments["history"] = self.once(Counters.best_guess, kept)
        result = self.call(module, arguments, variables)
        # An old login has stale limits and groups. Only an SSH connection can be reset to get a new one.
        if result.pop("stale_login", False) and self._connection.transport == "ssh":
            self.discard(result, variables)
            self._connection.reset()
            result = self.call(module, arguments, variables)
        boot_id = result.get("history", {}).get("boot_id")
        if (
            kept
            and boot_id not in (None, arguments["history"].get("boot_id"))
            and (of_this_boot := kept.of_boot(boot_id))
        ):
            result = self.call(module, {**arguments, "history": of_this_boot}, variables)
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
                    pass  # the site's ledger: the summary already says that this user may not write it
                except (OSError, InputError) as error:
                    self._display.warning(f"The error counters of {host} were not kept for the next run: {error}")
        return result
