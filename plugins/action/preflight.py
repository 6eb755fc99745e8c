"""Refuse bad variables before anything changes."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._errors import InputError
from ..plugin_utils._action import ControllerAction
from ..plugin_utils._settings.load import load, prepare

prepare()


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "roles": {"type": "list", "elements": "str", "default": []},
        "need_inventory": {"type": "bool", "default": False},
    }

    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        groups = variables["groups"]
        if arguments["need_inventory"] and not groups.get("gpu_nodes", groups["all"]):
            where = "The group gpu_nodes" if "gpu_nodes" in groups else "The inventory"
            raise InputError(f"{where} has no hosts. Check the path after -i; inventories/ has examples.")
        return {"settings": load(arguments["roles"], variables, self._templar.template)}
