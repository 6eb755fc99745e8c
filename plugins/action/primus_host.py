"""Run the module, and print the bare-metal build's progress until it ends."""

import time
from typing import Any

from ..plugin_utils._run.actions import NodeAction, drop_empty, show_progress

MODULE = "gpuops.rocm.primus_host"


class ActionModule(NodeAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        arguments = drop_empty(arguments)
        if "warning" in arguments:
            self._display.warning(arguments.pop("warning"))
        deadline = time.monotonic() + int(arguments.get("timeout", 28800))
        first = result = self.call(MODULE, arguments, variables)
        while "progress" in result and not self._task.check_mode:
            show_progress(f"building: [{variables.get('inventory_hostname')}] {result['progress']}")
            if time.monotonic() > deadline:
                late = "The build has not ended within primus_build_timeout. It goes on: run again to wait for it."
                return {**first, "failed": True, "msg": late}
            result = self.call(MODULE, {**arguments, "waiting": True}, variables)
        return {**result, **{key: first[key] for key in ("changed", "actions", "diff") if key in first}}
