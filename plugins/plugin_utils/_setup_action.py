"""The controller's side of modules that change what a login gets: its groups or its limits."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule


class SetupAction(ActionModule):
    """Closes the shared SSH connection after a change, so that the next task logs in anew.

    ``meta: reset_connection`` cannot do that only where needed: it takes no condition, and warns about one.
    """

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        # A role passes each of its variables, and null for one that is not set; before ansible-core 2.19, "".
        self._task.args = {name: value for name, value in self._task.args.items() if value not in (None, "")}
        result = super().run(tmp, task_vars)
        if result.get("changed") and not self._task.check_mode:
            self._connection.reset()
        return result
