"""Run the module. If its error suggests a command, complete that for the user's inventory."""

from ..plugin_utils._run.actions import NodeAction


class ActionModule(NodeAction):
    pass
