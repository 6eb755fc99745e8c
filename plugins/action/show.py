"""Print text with its layout."""

from typing import Any

from ..plugin_utils._run import commands
from ..plugin_utils._run.actions import ControllerAction, show, show_progress
from ..plugin_utils._run.command_line import variables_as_typed
from ..plugin_utils._run.screen import Screen


class ActionModule(ControllerAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        text = arguments["text"]
        if arguments["playbook"]:
            more = ["-e", variables_as_typed(arguments["variables"])] if arguments["variables"] else []
            text += f" {commands.playbook(arguments['playbook'], variables, *more)}"
        if arguments["interim"] and Screen.is_in_use:
            show_progress(text.partition("\n")[0])
        else:
            show(f"\n{text}\n\n")
        return {"summary": text}
