# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: failures
type: aggregate
short_description: Put the message of a failed task into the report of validate
version_added: 0.2.0
description:
  - When a task takes a host out of the play, Ansible tells only callbacks why. This one hands that to the report.
  - It prints nothing, and keeps nothing of a task that has C(no_log).
requirements:
  - C(callbacks_enabled = gpuops.rocm.failures) in C(ansible.cfg)
author: The gpuops.rocm maintainers (!UNKNOWN)
"""

from typing import Any

from ansible.plugins.callback import CallbackBase

from ..module_utils._node.probe.redact import without_secrets
from ..plugin_utils._run import targets
from ..plugin_utils._run.store import Store


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "gpuops.rocm.failures"
    CALLBACK_NEEDS_ENABLED = True

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if ignore_errors:
            return
        # The public names came with ansible-core 2.19. Ansible has censored the result of a task with no_log.
        host, values = (result.host, result.result) if hasattr(result, "host") else (result._host, result._result)
        item = next(
            (each for each in values.get("results", ()) if isinstance(each, dict) and each.get("failed")), values
        )
        said = " ".join(str(item[key]) for key in ("censored", "msg", "stderr") if item.get(key))
        error = targets.SetupError(task=str(result.task_name), msg=without_secrets(said))
        Store().put(targets.LAST_FAILURE, host.get_name(), error)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.v2_runner_on_failed(result)
