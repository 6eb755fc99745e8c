"""A node's boot, as the controller sees it: which one it is, and waiting for the next."""

import re
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._base.process import poll

BOOT_ID = "/proc/sys/kernel/random/boot_id"
BOOTING = ("initializing", "starting")  # of `systemctl is-system-running`
POLL_S = 3
IS_CONTROLLER = "This playbook runs on its kernel, and would end with it. Reboot it yourself."


def is_own(boot_id: str) -> bool:
    return Path(BOOT_ID).exists() and Path(BOOT_ID).read_text().strip() == boot_id


class Boot:
    def __init__(self, action: Any) -> None:
        self._action = action

    def read(self) -> tuple[str, bool]:
        """The node's boot id, and whether it is still booting. A login script may print words of its own."""
        command = f"echo boot=$(cat {BOOT_ID}) $(systemctl is-system-running)"
        said = self._action._low_level_execute_command(command, sudoable=False)["stdout"]
        found = re.search(r"boot=([\w-]+) ?(\w*)", said)
        return (found[1], found[2] in BOOTING) if found else ("", False)

    def await_next(self, before: str, timeout: int) -> dict[str, Any]:
        def look() -> tuple[str, bool]:
            try:
                self._action._connection.reset()
                return self.read()
            except AnsibleError:
                return "", False

        self._action._connection._shell.tmpdir = None
        now, booting = poll(look, timeout, POLL_S, until=lambda seen: seen[0] not in ("", before) and not seen[1])
        if now not in ("", before):
            if booting:
                words = f"The node is still booting after {timeout} s. See `systemctl list-jobs` on it."
                self._action._display.warning(words)
            return {"rebooted": True}
        seen = "has not gone down" if now else "does not answer"
        msg = f"{timeout} s after it was told to reboot, the node {seen}. See its console, or raise reboot_timeout."
        return {"failed": True, "msg": msg}
