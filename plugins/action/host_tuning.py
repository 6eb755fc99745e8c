"""Run the module."""

from ..plugin_utils._run.actions import PlainAction


class ActionModule(PlainAction):
    pass
