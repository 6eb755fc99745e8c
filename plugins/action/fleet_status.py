"""Show what the ledger knows. It is no flow, since loading all flows takes longer than answering for one node."""

import time
from typing import Any

from ..plugin_utils._flows import notify
from ..plugin_utils._ledger.folder import place
from ..plugin_utils._report import intake
from ..plugin_utils._run import commands, inventory
from ..plugin_utils._run.actions import ControllerAction, show
from ..plugin_utils._settings.tables import table
from ..plugin_utils._settings.values import convert
from ..plugin_utils._status import output, since, view


class ActionModule(ControllerAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        def given(name: str) -> Any:
            return self._templar.template(variables.get(name))

        def setting(section: str, name: str) -> Any:
            return convert(name, table()[section][name], given(name))

        now, is_dry = time.time(), self._task.check_mode
        changes_from = since.read(setting("playbooks", "status_since"), now)
        report_dir = setting("shared", "rocm_report_dir")
        manager, everyone = self._task.get_variable_manager()._inventory, list(variables["groups"]["all"])
        inventory.require_whole(manager)
        hosts = inventory.sources(manager, variables["ansible_play_hosts_all"])
        folder = place(given("validate_history_dir") and str(given("validate_history_dir")))

        unsaved = intake.catch_up(folder, now, save=not is_dry)
        start = commands.starter(variables, hosts)
        status = view.build(folder, hosts, changes_from, now, start, everyone, unsaved.ledger if unsaved else None)
        if (command := given("validate_notify")) and not is_dry:
            notify.run(folder, str(command), inventory.sources(manager, everyone), self._display.warning)
        written, summary = output.write(status, report_dir)
        show(f"\n{summary}\n\n")
        unfit = [node["name"] for node in status["nodes"] if node["state"] == "unfit"]
        return {"directory": str(written), "unfit": unfit, "summary": summary}
