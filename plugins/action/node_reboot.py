"""Have the module start a reboot, and wait until the node is back."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

BOOT_ID = "/proc/sys/kernel/random/boot_id"
BOOTING = ("initializing", "starting")  # of `systemctl is-system-running`
POLL_S = 3


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = {**super().run(tmp, task_vars), "changed": False, "rebooted": False}
        spec = {"timeout": {"type": "int", "default": 1800}, "job_wait": {"type": "int", "default": 0}}
        arguments = self.validate_argument_spec(spec)[1]
        before = self._output(f"cat {BOOT_ID}")
        if not before:
            return {**result, "failed": True, "msg": f"{BOOT_ID} cannot be read, so a reboot could not be proven."}
        if Path(BOOT_ID).exists() and Path(BOOT_ID).read_text().strip() == before:
            return {**result, "msg": "This playbook runs on its kernel, and would end with it. Reboot it yourself."}
        with contextlib.suppress(AnsibleConnectionFailure):  # the node may go down before it has answered
            started = self._execute_module(module_args=arguments, task_vars=task_vars)
            if "actions" in started and (started.get("failed") or not started["changed"] or self._task.check_mode):
                return {**result, **started}
            if "actions" not in started and (self._task.check_mode or 0 <= started.get("rc", 1) < 128):
                return {**result, **started}  # it never ran; a signal means that the shutdown ended it
        self._connection._shell.tmpdir = None
        return {**result, "changed": True, **self._wait(before, arguments["timeout"])}

    def _output(self, command: str) -> str:
        return self._low_level_execute_command(command, sudoable=False)["stdout"].strip()

    def _wait(self, before: str, timeout: int) -> dict[str, Any]:
        deadline = time.monotonic() + timeout
        while True:
            try:
                self._connection.reset()
                now, *state = self._output(f"cat {BOOT_ID} && systemctl is-system-running").split() or [""]
            except AnsibleError:
                now, state = "", []
            if now not in ("", before) and not set(state) & set(BOOTING):
                return {"rebooted": True}
            if time.monotonic() >= deadline:
                break
            time.sleep(POLL_S)
        if now not in ("", before):
            self._display.warning(f"The node is still booting after {timeout} s. See `systemctl list-jobs` on it.")
            return {"rebooted": True}
        seen = "has not gone down" if now else "does not answer"
        msg = f"{timeout} s after it was told to reboot, the node {seen}. See its console, or raise reboot_timeout."
        return {"failed": True, "msg": msg}
