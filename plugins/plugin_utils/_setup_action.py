"""The controller's side of modules that change what a login gets: its groups or its limits."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule

from ._action import those_set


class SetupAction(ActionModule):
    """Closes the shared SSH connection after a change, so that the next task logs in anew.

    ``meta: reset_connection`` cannot do that only where needed: it takes no condition, and warns about one.
    """

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self._task.args = those_set(self._task.args)
        result = super().run(tmp, task_vars)
        if result.get("changed") and not self._task.check_mode:
            self._connection.reset()
        return result
