"""Refuse bad variables before anything changes."""

from typing import Any

from ..module_utils._base.errors import InputError
from ..plugin_utils._flows import gate, in_job
from ..plugin_utils._flows.task import Task
from ..plugin_utils._run import inventory, sudo
from ..plugin_utils._run.actions import ControllerAction
from ..plugin_utils._settings.load import ROLES, prepare

VARIABLES = prepare()


class ActionModule(ControllerAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        task = Task(self, variables)
        if arguments["begin"] and in_job.is_for_all(task):
            return in_job.for_all(task, lambda own: self._check(own, arguments))[1]
        return self._check(task, arguments)

    def _check(self, task: Task, arguments: dict[str, Any]) -> dict[str, Any]:
        variables, flow = task.variables, arguments["begin"]
        if flow == "validate":
            gate.withdraw(task)
        self.refuse_mitogen()
        inventory.check_host_name(variables)
        if arguments["need_inventory"]:
            if pattern := task.variable("rocm_hosts"):
                inventory.require_pattern(pattern, self._task.get_play().hosts)
            else:
                inventory.require_hosts(variables)
        if task.host == variables["ansible_play_batch"][0] and (arguments["need_inventory"] or flow):
            inventory.require_whole(task.inventory)
        for warning in inventory.ignored(variables, VARIABLES, ROLES):
            task.warn(warning)
        settings = task.load(arguments["roles"])
        if arguments["roles"] and not in_job.is_for_all(task) and (trouble := sudo.trouble(self, variables)):
            if self._connection.become:
                raise InputError(trouble)
            task.warn(trouble)  # this run may need no root
        if flow == "validate":
            gate.begin(task, settings)
        elif flow:
            task.begin(flow, settings)
        return {"settings": settings}
