"""Name the hosts whose figures look low, so that they are measured again before they are blamed."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import ControllerAction
from ..plugin_utils._fleet.speed import suspects
from ..plugin_utils._report import gather
from ..plugin_utils._report.assemble import fleet_of


class ActionModule(ControllerAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        return {"hosts": suspects(fleet_of(gather.runs(variables)))}
