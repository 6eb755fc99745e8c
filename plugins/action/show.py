"""Print text as it is, whatever the callback's format."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._terminal import printable
from ..plugin_utils._action import ControllerAction


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {"text": {"type": "str", "required": True}}

    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        self._display.display(f"\n{printable(arguments['text'])}\n\n")
        return {}
