"""One task on one host, as a flow's function sees it."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any, Callable, TypeVar

from .._run.actions import attempt
from .._run.boot import Boot
from .._run.store import SETTINGS, Runs, Store
from .._settings.load import load, of_playbook

T = TypeVar("T")


class Task:
    def __init__(self, action: Any, variables: dict[str, Any]) -> None:
        self._action, self.variables = action, variables
        self.host: str = variables["inventory_hostname"]
        self.check_mode: bool = action._task.check_mode
        self.id: str = action._task._uuid

    def render(self, value: Any) -> Any:
        return self._action._templar.template(value)

    def variable(self, name: str, default: Any = None) -> Any:
        return self.render(self.variables.get(name, default))

    def is_extra(self, name: str) -> bool:
        """Whether the variable was given with -e."""
        return name in self._action._task.get_variable_manager().extra_vars

    def load(self, roles: Iterable[str], **overrides: Any) -> dict[str, Any]:
        """The host's settings for these roles."""
        return load(roles, ChainMap(overrides, self.variables), self.render)

    def of_playbook(self, name: str) -> dict[str, Any]:
        return of_playbook(name, self.variables, self.render)

    def store(self, flow: str) -> Store:
        """The store of the host's current run of this role or playbook."""
        return Runs(flow).current(self.host)

    def settings(self, flow: str) -> dict[str, Any]:
        return self.store(flow).get(SETTINGS, self.host) or {}

    def begin(self, flow: str, settings: dict[str, Any], run: str | None = None) -> None:
        """Put the host into a new run of a role or playbook, or into the ``run`` of that name."""
        self._action.require_lockstep(f"gpuops.rocm.{flow}")
        if run:
            Runs(flow).join(self.host, run, settings)
        else:
            Runs(flow).begin(self.host, self._place(), settings)

    def _place(self) -> str:
        """The play, the task, and the includes that lead to it. Under `serial`, each batch includes its tasks anew."""
        task = self._action._task
        place = [task.get_play()._uuid, task.get_path()]
        while task := task.get_first_parent_include():
            place.append(task.get_path())
        return " ".join(place)

    @property
    def inventory(self) -> Any:
        """Ansible's InventoryManager."""
        return self._action._task.get_variable_manager()._inventory

    @property
    def everyone(self) -> list[str]:
        """All names of the inventory."""
        return list(self.variables["groups"]["all"])

    @property
    def gpu_nodes(self) -> list[str]:
        return list(self.variables["groups"].get("gpu_nodes") or self.everyone)

    @property
    def hosts(self) -> list[str]:
        """The play's hosts, including any that have left it."""
        return list(self.variables["ansible_play_hosts_all"])

    @property
    def is_over_srun(self) -> bool:
        return bool(self._action._connection.transport.endswith("srun"))

    @property
    def becomes(self) -> bool:
        return bool(self._action._task.become)

    @property
    def is_delegated(self) -> bool:
        return self._action._task.delegate_to not in (None, self.host)

    @property
    def boot(self) -> Boot:
        return Boot(self._action)

    def warn(self, text: str) -> None:
        self._action._display.warning(text)

    def once(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function, and keep its first result: inside a job, the code before a call to the node runs again."""
        found: T = self._action.once(function, *arguments)
        return found

    def _attempt(self, seconds: float, call: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
        return attempt(seconds, call, *arguments)

    def call(self, module: str, arguments: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        """A module's result. A host that is lost or too slow gets the one that Ansible would give its task."""
        name = module if "." in module else f"gpuops.rocm.{module}"
        return self._attempt(seconds, self._action.call, name, dict(arguments), self.variables)

    def log_in(self, seconds: float) -> dict[str, Any]:
        """Try a login, which costs far less than a module. The result is empty if the host runs our commands."""
        answer = attempt(seconds, lambda: self._action._low_level_execute_command("true", sudoable=False))
        if "rc" not in answer:
            return answer
        said = (answer["stderr"] or answer["stdout"]).strip()
        return {"failed": True, "msg": f"The login runs no command. {said}".strip()} if answer["rc"] else {}

    def check_node(self, arguments: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        """The result of node_check, judged with the host's error counters."""
        return self._attempt(seconds, self._action.check_node, arguments, self.variables)
