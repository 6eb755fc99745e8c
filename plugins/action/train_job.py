"""Give the module the job's secrets and files, which no task may hold; and print the job's progress while it waits."""

import time
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.common.validation import check_type_dict

from ..plugin_utils._run import commands
from ..plugin_utils._run.actions import NodeAction, attempt, drop_empty, show
from ..plugin_utils._run.store import SETTINGS, Store
from ..plugin_utils._training import hosts, secrets, shared, summary

MODULE = "gpuops.rocm.train_job"
PROGRESS_S = 20
RETRY_S = 2
ANSWER_S = 300
READ_S = 840


class ActionModule(NodeAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        arguments = {name: value for name, value in arguments.items() if value not in (None, "", {})}
        host = variables["inventory_hostname"]
        store = hosts.TRAININGS.current(host) if hosts.TRAININGS.has_begun(host) else None
        if "launch" in arguments:
            given = self._templar.template(variables.get("train_secrets"))
            arguments.update(secrets=secrets.gather(check_type_dict(given or {})), key=Store("train").secret())
        if store and "record" in arguments:
            arguments = {**_files(store, arguments["record"], host), **arguments}
        settings = (store and store.get(SETTINGS, host)) or {}
        if "wait" in arguments and not arguments.get("figures"):
            return self._follow(arguments, settings, variables)
        seconds = READ_S if arguments.get("figures") else ANSWER_S
        result = attempt(seconds + int(arguments.get("wait", 0)), self._ask, arguments, settings, variables)
        if problem := (result.get("ready") or {}).pop("problem", None):
            result["ready"]["lack"] = commands.message(problem, variables)
        if store and (arguments.get("figures") or "stop" not in arguments):
            stage = hosts.END if arguments.get("figures") else hosts.START if "record" in arguments else hosts.LOOK
            store.put(stage, host, {**result, "read_at": time.time()})
        return result

    def _ask(self, arguments: dict[str, Any], settings: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        """With no SSH, only the survey of an allocated node runs on that node."""
        if folder := shared.folder(settings):
            arguments = {**arguments, "directory": folder}
            if "probe" not in arguments.get("needs", {}):
                return shared.act(arguments, self._task.check_mode)
        return self.call(MODULE, arguments, variables)

    def _follow(
        self, arguments: dict[str, Any], settings: Mapping[str, Any], variables: dict[str, Any]
    ) -> dict[str, Any]:
        """Follow the job, and print its progress.

        The result has ``over`` unless the time ran out. With train_restarts, a lost connection is retried.
        """
        patience = settings.get("train_patience", ANSWER_S)
        deadline, answered, shown = time.monotonic() + int(arguments["wait"]), time.monotonic(), None
        while True:
            left = max(0, round(deadline - time.monotonic()))
            asked = {**arguments, "wait": min(left, PROGRESS_S)}
            result = attempt(PROGRESS_S + max(patience, PROGRESS_S), self._ask, asked, settings, variables)
            if "timedout" in result:
                attempt(PROGRESS_S, self._hang_up)
            if "record" not in result and settings.get("train_restarts") and time.monotonic() - answered < patience:
                time.sleep(RETRY_S)
                continue
            if not result.get("queue") and (result.get("status") or {}).get("state") != "running":
                return {**result, "over": True}
            if left <= PROGRESS_S:
                return result
            answered = time.monotonic()
            if (line := summary.progress(result)) != shown:
                show(f"training: [{arguments['host']}] {line}")
                shown = line

    def _hang_up(self) -> dict[str, Any]:
        """Reset the connection, or the next task would wait on the same dead one."""
        self._connection.reset()
        return {}


def _files(store: Store, record: Mapping[str, Any], host: str) -> dict[str, Any]:
    if host not in (record.get("batch") or record["nodes"]):
        return {}
    planned, sent = store.get(hosts.PLAN) or {}, store.get(hosts.SENT) or {}
    return drop_empty({"files": planned["files"], "keeper": planned.get("keeper"), "project": sent["project"]})
