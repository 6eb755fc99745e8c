"""Have the module start a reboot, and wait until the node is back."""

from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..plugin_utils._flows import hold
from ..plugin_utils._flows.task import Task
from ..plugin_utils._ledger import counters
from ..plugin_utils._run import boot, reboots
from ..plugin_utils._run.actions import NodeAction


class ActionModule(NodeAction):
    _supports_async = False

    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        spec = {"timeout": {"type": "int", "default": 1800}, "job_wait": {"type": "int", "default": 0}}
        answer = self._reboot(Task(self, variables), self.validate_argument_spec(spec)[1])
        result = {"changed": False, "rebooted": False, **answer}
        reboots.record(variables["inventory_hostname"], result)
        return result

    def _reboot(self, task: Task, arguments: dict[str, Any]) -> dict[str, Any]:
        before, _booting = task.boot.read()
        if not before:
            return {"failed": True, "msg": f"{boot.BOOT_ID} cannot be read, so a reboot could not be proven."}
        if boot.is_own(before):
            return {"msg": boot.IS_CONTROLLER}
        if task.check_mode:
            return self._execute_module(module_args=arguments, task_vars=task.variables)
        if not hold.ask(task, "reboot", arguments["job_wait"], arguments["timeout"]):
            return self._reboot_held(task, arguments, before)
        hold.take(task, waits=True)
        try:
            return self._reboot_held(task, arguments, before)
        finally:
            hold.give_back(task)

    def _reboot_held(self, task: Task, arguments: dict[str, Any], before: str) -> dict[str, Any]:
        if why := hold.obstacle(task.host):
            return {"msg": f"{why} Run again when that has ended, or set reboot_job_wait."}
        counters.of(task.variables, task.render).note_reboot()
        try:
            answer = self._execute_module(module_args=arguments, task_vars=task.variables)
            # The shutdown may end the module, or the connection, before the answer is out.
            cut_off = "actions" not in answer and not 0 <= answer.get("rc", 1) < 128
            if not cut_off and (answer.get("failed") or not answer.get("changed")):
                return dict(answer)
        except AnsibleConnectionFailure:
            pass
        return {"changed": True, **task.boot.await_next(before, arguments["timeout"])}
