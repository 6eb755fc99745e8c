"""The bases of the action plugins, and how they print."""

import contextlib
import importlib
import math
import signal
import time
from collections.abc import Iterator, Mapping
from typing import Any, Callable, ClassVar

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.common.yaml import yaml_load
from ansible.plugins.action import ActionBase
from ansible.plugins.action.normal import ActionModule as NormalAction
from ansible.utils.display import Display

from ...module_utils._base.errors import InputError
from ...module_utils._base.words import one_line, printable
from . import commands
from .fast_start import FastStart
from .screen import PROGRESS_END, Screen

# The stdout callbacks that write for people. Any other may write a format, such as JSON, that our text would break.
TEXT_CALLBACKS = ("brief", "default", "minimal", "oneline", "debug", "yaml", "awx_display")


def show(text: str) -> None:
    """Print text with its layout. Also return it in the task's result, for the callbacks that get it on stderr."""
    is_text = constants.DEFAULT_STDOUT_CALLBACK.rpartition(".")[2] in TEXT_CALLBACKS
    Display().display(printable(text), stderr=not is_text)


def show_progress(text: str) -> None:
    """Print a line that the next one makes stale. The callback brief shows only the latest."""
    line = one_line(text)[:280]
    if Screen.is_in_use:
        Display().display(line + PROGRESS_END, newline=False)
    else:
        show(line)


def drop_empty(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the unset arguments. A role passes those as null, or before ansible-core 2.19 as empty text."""
    return {name: value for name, value in arguments.items() if value not in (None, "")}


class _DeadlineError(BaseException):
    """Not an Exception, since the SSH plugin would catch that and try again."""


@contextlib.contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    def expire(*_frame: Any) -> None:
        raise _DeadlineError

    handler, outer = signal.signal(signal.SIGALRM, expire), signal.alarm(math.ceil(seconds))
    began = time.monotonic()
    try:
        yield
    finally:
        signal.alarm(outer and max(1, outer - int(time.monotonic() - began)))  # the task's own timeout
        signal.signal(signal.SIGALRM, handler)


class NodeAction(FastStart):
    """Runs modules on the node, and lets a deadline end them even where the node has frozen."""

    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.refuse_mitogen()
        return {**super().run(tmp, task_vars), **self.work(dict(self._task.args), task_vars or {})}

    @property
    def plugin_module(self) -> str:
        """The name of the action's Python module. Mitogen runs a subclass that it has made itself."""
        return next(each.__module__ for each in type(self).__mro__ if ".plugins.action." in each.__module__)

    def refuse_mitogen(self) -> None:
        """Our modules pack their own source for child processes, which Mitogen's importer cannot read back."""
        if any(each.__module__.startswith("ansible_mitogen") for each in type(self).__mro__):
            raise InputError(
                "gpuops.rocm does not run under Mitogen, which cannot start its tests on a node. Put "
                "ANSIBLE_STRATEGY=linear before the command, or give your own play `strategy: linear`."
            )

    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        """By default, call the module of the same name."""
        return self.call(f"gpuops.rocm.{self.plugin_module.rpartition('.')[2]}", arguments, variables)

    def call(self, module: str, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        try:
            result = self._execute_module(module, arguments, task_vars=variables, wrap_async=self._task.async_val)
            if not self._task.async_val:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        except BaseException:
            self._connection._shell.tmpdir = None  # else Ansible would go there again to clean up, with no deadline
            raise
        return commands.with_commands(result, variables)

    def follow(
        self, module: str, first: dict[str, Any], again: dict[str, Any], doing: str, variables: dict[str, Any]
    ) -> dict[str, Any]:
        """Start a background job on the node, and print its progress until it ends. The node holds the deadline."""
        result = self.call(module, first, variables)
        while "progress" in result:
            show_progress(f"{doing}: [{variables['inventory_hostname']}] {result['progress']}")
            result = self.call(module, again, variables)
        return result


def timed_out(seconds: float) -> dict[str, Any]:
    return {"failed": True, "timedout": {"period": seconds}, "msg": f"The host gave no answer in {seconds:g} s."}


def attempt(seconds: float, call: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """The result of a call to a node. One that is lost or too slow gets the result that Ansible would give its task."""
    try:
        with _deadline(seconds):
            return call(*arguments)
    except _DeadlineError:
        return timed_out(seconds)
    except AnsibleConnectionFailure as error:
        return {"unreachable": True, "msg": str(error)}
    except AnsibleError as error:
        return {"failed": True, "msg": str(error)}


def _documented(action: str) -> dict[str, Any]:
    module = importlib.import_module(action.replace(".plugins.action.", ".plugins.modules."))
    return yaml_load(module.DOCUMENTATION).get("options", {})


class ControllerAction(NodeAction):
    """Validates the arguments, calls ``work``, and turns bad input into a failed task with a plain message."""

    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {}  # by default, the options that the module documents
    _requires_connection = False
    _supports_async = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = ActionBase.run(self, tmp, task_vars)
        arguments = self.arguments()
        try:
            return {"changed": False, **result, **self.work(arguments, task_vars or {})}
        except InputError as error:
            return {"changed": False, "failed": True, "msg": str(error)}

    def arguments(self) -> dict[str, Any]:
        return dict(self.validate_argument_spec(self.ARGUMENTS or _documented(self.plugin_module))[1])

    def require_lockstep(self, what: str) -> None:
        """Refuse a strategy under which a host goes on before the others have done a task."""
        strategy = self._templar.template(self._task.get_play().strategy)
        if strategy.endswith(("free", "host_pinned")):
            raise InputError(
                f"{what} needs all hosts at the same task, and this play has the strategy {strategy}. "
                "Give the play `strategy: linear`."
            )


class PlainAction(FastStart, NormalAction):
    """Runs the module of the same name, as Ansible would with no action plugin."""


class SetupAction(PlainAction):
    """For modules that change a login's groups or limits: closes the shared SSH connection, to get a new login.

    It does so if the module has changed something, or finds a change that is newer than its login.

    ``meta: reset_connection`` cannot do that only where needed: it takes no condition, and warns about one.
    """

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self._task.args = drop_empty(self._task.args)
        result = super().run(tmp, task_vars)
        if result.pop("stale_login", False) or (result.get("changed") and not self._task.check_mode):
            self._connection.reset()
        return result
