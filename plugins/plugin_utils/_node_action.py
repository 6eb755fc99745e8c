"""The base of action plugins whose module takes a host's history."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from . import _history


class NodeAction(ActionBase):
    _supports_async = True

    def run_with_history(self, module: str, variables: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(self._task.args)
        folder = arguments.pop("history_dir", None)
        if folder and not arguments.get("history"):
            arguments["history"] = _history.load(folder, variables["inventory_hostname"])
        try:
            return self._execute_module(module, arguments, task_vars=variables, wrap_async=self._task.async_val)
        finally:
            if not self._task.async_val:
                self._remove_tmp_path(self._connection._shell.tmpdir)
