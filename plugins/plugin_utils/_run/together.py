"""One worker does a task for many hosts of a job, and their calls to the nodes go out as one job step.

Each host's work is the function that it would run alone. That runs up to its first call that has no answer yet, and is
run again from its start when the step has brought one. So it must change nothing before its last call, and take
through ``once`` what it needs from before a call.
"""

from __future__ import annotations

import copy
import importlib
import shlex
import time
from collections.abc import Iterable, Mapping
from typing import Any, Callable, TypeVar

from ansible import constants
from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._base.errors import InputError
from ...module_utils._runner import in_step
from . import commands, fan_out, srun

T = TypeVar("T")
CONNECTION = "gpuops.rocm.srun"


class _Asked(BaseException):
    """Ends a host's function at a call that has no answer yet. No handler of errors may take it."""


class Member:
    """One host. Its ``action`` is the task's, with this host's variables and with calls that wait for the step."""

    def __init__(self, action: Any, lead: Mapping[str, Any], name: str, kept: dict[Any, Any]) -> None:
        task, manager = action._task, action._task.get_variable_manager()
        hosts = {"_hosts": lead["ansible_play_batch"], "_hosts_all": lead["ansible_play_hosts_all"]}
        self.name, self.seconds = name, 0.0
        self.variables = manager.get_vars(task.get_play(), manager._inventory.get_host(name), task, **hosts)
        self.action = copy.copy(action)
        self.action._templar = type(action._templar)(loader=action._loader, variables=self.variables)
        self.action.call, self.action.once, self.action.now = self._call, self._once, self._now
        self._environments = lead.get("environment") or []  # the task's own is rendered, and for another host
        self._kept, self._used = kept, 0
        self._answers: list[fan_out.Answer] = []

    def _variable(self, name: str, default: Any = None) -> Any:
        return self.action._templar.template(self.variables.get(name, default))

    def _setting(self, name: str, variable: str, **plugin: str) -> Any:
        given = {variable: self._variable(variable)} if variable in self.variables else {}
        return constants.config.get_config_value(name, variables=given, **plugin)

    def find_way(self) -> bool:
        """Whether srun reaches the host as the job's user. If not, the host's own task reports why."""
        task, plugin = (
            self.action._task,
            {"plugin_type": "connection", "plugin_name": self.action._connection._load_name},
        )
        try:
            if self._variable("ansible_connection", task.connection) != CONNECTION:
                return False
            if boolean(self._variable("ansible_become", task.become) or False, strict=False):
                return False
            job, patience = (self._setting(name, f"ansible_srun_{name}", **plugin) for name in ("job", "timeout"))
            address = self._variable("ansible_ssh_host") or self._variable("ansible_host") or self.name
            self.step, self._python = srun.step_on(str(address), job, patience), self._python_command()
        except (AnsibleError, InputError, TypeError, ValueError):
            return False
        return True

    def _python_command(self) -> str:
        """As Ansible starts a module. Where that would discover the interpreter, the step's own shell does."""
        python, find = self._setting("INTERPRETER_PYTHON", "ansible_python_interpreter"), ""
        if not python or python.startswith("auto"):
            python = self.variables["ansible_facts"].get("discovered_interpreter_python")
        if not python:
            names = self._setting("INTERPRETER_PYTHON_FALLBACK", "ansible_interpreter_python_fallback")
            tries = "".join(f"command -v {shlex.quote(name)} || " for name in names)
            python, find = '"$gpuops_python"', f"gpuops_python=$({tries}echo /usr/bin/python3); "
        environment: dict[str, Any] = {}
        for each in self._environments if isinstance(self._environments, list) else [self._environments]:
            environment.update(self.action._templar.template(each) or {})
        omitted = self.variables.get("omit", object())  # before ansible-core 2.19, a text
        words = [shlex.quote(f"{name}={value}") for name, value in environment.items() if value != omitted]
        return f'{find}{"".join(f"export {word}; " for word in words)}exec {python} "$@"'

    def _call(self, module: str, arguments: Mapping[str, Any], _variables: object = None) -> dict[str, Any]:
        if self._used == len(self._answers):
            raise _Asked(module, fan_out.Call(self.step, self._python, arguments, self.seconds))
        self._used += 1
        return commands.with_commands(dict(self._answers[self._used - 1].result), self.variables)

    def _once(self, function: Callable[..., T], *arguments: Any) -> T:
        if (function, arguments) not in self._kept:
            self._kept[function, arguments] = function(*arguments)
        found: T = self._kept[function, arguments]
        return found

    def _now(self) -> float:
        """The time at which the function first reached this point."""
        if self._used:
            return self._answers[self._used - 1].at
        return self._answers[0].asked_at if self._answers else time.time()


def is_possible(action: Any) -> bool:
    """Whether the task's own host could share a step. It is cheap to ask."""
    return action._connection.transport == CONNECTION and not action._connection.become and not action._task.delegate_to


def members(action: Any, variables: Mapping[str, Any], hosts: Iterable[str]) -> list[Member]:
    """The task's own host, and those of ``hosts`` that can share a step with it. None, if it can have no such step."""
    kept: dict[Any, Any] = {}
    if (
        not is_possible(action)
        or not (lead := Member(action, variables, variables["inventory_hostname"], kept)).find_way()
    ):
        return []
    found = {lead.step.node: lead}
    for member in (Member(action, variables, name, kept) for name in hosts if name != lead.name):
        if member.find_way() and member.step.job == lead.step.job:
            found.setdefault(member.step.node, member)
    return list(found.values())


def run(hosts: list[Member], function: Callable[[Member], T], stays: bool = False) -> dict[str, T]:
    """What the function returns for each host. ``stays`` is for calls that leave something running."""
    results: dict[str, T] = {}
    while hosts:
        asked: dict[str, dict[str, fan_out.Call]] = {}
        for member in hosts:
            member._used = 0
            try:
                results[member.name] = function(member)
            except _Asked as call:
                asked.setdefault(call.args[0], {})[member.step.node] = call.args[1]
        answers: dict[str, fan_out.Answer] = {}
        for module, calls in asked.items():
            # Imported only now: Ansible compiles all that we import in every run, also in one over SSH.
            code = importlib.import_module(f"{in_step.__name__}.{module.removeprefix('gpuops.rocm.')}")
            answers.update(fan_out.ask(code, calls, stays))
        hosts = [member for member in hosts if member.name not in results]
        for member in hosts:
            member._answers.append(answers[member.step.node])
    return results
