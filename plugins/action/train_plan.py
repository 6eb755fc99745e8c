"""The controller's steps of a job: whether to start it, on which nodes, and what to do when it fails."""

import json
import shlex
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..module_utils._base import files
from ..module_utils._base.errors import InputError
from ..module_utils._base.words import one_line
from ..module_utils._workloads.training.attempts import Attempt
from ..plugin_utils._run.actions import ControllerAction, show
from ..plugin_utils._run.paths import shown
from ..plugin_utils._run.store import ALL_HOSTS
from ..plugin_utils._training import hosts, kubernetes, plan, project, recovery


class ActionModule(ControllerAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        self.variables, self.store = variables, hosts.TRAININGS.current(variables["inventory_hostname"])
        return dict(getattr(self, f"_{arguments['step']}")())

    def _decide(self) -> dict[str, Any]:
        if len(self.variables["ansible_play_batch"]) < len(self.variables["ansible_play_hosts"]):
            raise InputError("A job runs on its nodes together, and this play has `serial`. Take that out.")
        found = hosts.gather(self.variables, hosts.LOOK)
        settings = found[0].settings
        if settings["__train_needs"]:
            self.store.put(hosts.SENT, ALL_HOSTS, project.gather(settings))
        decision = plan.decide(found, self._task.check_mode, self._content())
        for warning in decision.pop("warnings", ()):
            self._display.warning(warning)
        if settings["train_action"] == "list":
            return {**decision, "phases": ["report"]}
        if not decision["start"]:
            return {**decision, "phases": ["follow", "report"], "wait": self._wait(settings)}
        is_real = not self._task.check_mode and settings["train_launcher"] != "kubernetes"
        return {**decision, "phases": ["plan", "start", "follow", "report"] if is_real else ["plan"]}

    def _content(self) -> str | None:
        return (self.store.get(hosts.SENT) or {}).get("content")

    def _wait(self, settings: Mapping[str, Any]) -> int:
        """What is left of train_wait, which all attempts share."""
        until = self.store.get(hosts.UNTIL) or time.time() + settings["train_wait"]
        self.store.put(hosts.UNTIL, ALL_HOSTS, until)
        return max(0, round(until - time.time()))

    def _validated(self) -> dict[str, Any]:
        return dict(
            json.loads(Path(self.variables["validate_report"]["directory"], "report.json").read_bytes())["hosts"]
        )

    def _launch(self, earlier: Sequence[Attempt] = ()) -> dict[str, Any]:
        found, report = hosts.gather(self.variables, hosts.LOOK), self.variables["validate_report"]
        folder = Path(report["directory"])
        result = plan.launch(found, report["unfit"], self._validated(), self.store.get(hosts.SENT), earlier)
        text = result.pop("text")
        if "manifest" in result:
            text += self._hand_over(result.pop("manifest"), folder, found[0].settings)
        elif not self._task.check_mode and not earlier and (before := hosts.job_state(found)):
            _await_safety(before)
        show(f"\n{text}\n\n")
        self.store.put(hosts.PLAN, ALL_HOSTS, {**result, "directory": str(folder)})
        for name in ("files", "keeper"):  # train_job takes them from the store
            result.pop(name, None)
        return {**result, "directory": str(folder), "summary": text, "changed": self._task.check_mode}

    def _confirm(self) -> dict[str, Any]:
        starts = hosts.gather(self.variables, hosts.START)
        return {
            **plan.confirm((self.store.get(hosts.PLAN) or {})["record"], starts),
            "wait": self._wait(starts[0].settings),
        }

    def _ended(self) -> tuple[list[hosts.Host], hosts.JobState | None]:
        """No state if the run that was to start has not."""
        answers, planned = hosts.gather(self.variables, hosts.END, hosts.LOOK), self.store.get(hosts.PLAN)
        found = hosts.job_state(answers)
        return answers, found if found and (not planned or planned["record"]["id"] == found.record["id"]) else None

    def _review(self) -> dict[str, Any]:
        answers, found = self._ended()
        if not found or self._task.check_mode:
            return {"validate": {}}
        self._enter([*found.attempts, *filter(None, [found.verdict])], answers, found)
        names, looks = set(recovery.to_examine(found, answers)), hosts.gather(self.variables, hosts.LOOK)
        return {
            "validate": {host.name: plan.runtime(host) for host in looks if host.name in names},
            "sweep": [name for name, status in found.statuses.items() if status["state"] == "lost"],
            "stop": {"id": found.record["id"], "state": "halted", "why": ""},
        }

    def _judge(self) -> dict[str, Any]:
        (answers, found), validated = self._ended(), self._validated()
        if not found:
            raise InputError("This step follows a failure. Use the role gpuops.rocm.train.")
        verdict = found.verdict or recovery.judge(found, validated)
        verdict = {**verdict, "end": recovery.obstacle(found, verdict, answers[0].settings, self._content())}
        self.store.put(hosts.VERDICT, ALL_HOSTS, verdict)
        self._enter([verdict], answers, found)
        if not verdict["end"]:
            show(one_line(f"training: run {verdict['run']} failed. {verdict['summary']}"))
            _await_safety(found)
        answering = [name for name, host in validated.items() if host["facts"]]
        return {"verdict": verdict, "restart": not verdict["end"], "answering": answering}

    def _enter(self, tried: Sequence[Attempt], answers: Sequence[hosts.Host], found: hosts.JobState) -> None:
        try:
            recovery.enter(tried, answers, found.record["name"])
        except InputError as error:  # the job matters more
            self._display.warning(f"A node's fault is not in the ledger. {error}")

    def _restart(self) -> dict[str, Any]:
        verdict, looks = self.store.get(hosts.VERDICT) or {}, hosts.gather(self.variables, hosts.LOOK)
        now, before = hosts.job_state([host for host in looks if host.answer.get("verdict")]), self._ended()[1]
        try:
            if not before or any((host.answer.get("record") or {}).get("number", 0) > verdict["run"] for host in looks):
                raise InputError("Someone else has started it again.")
            if now and now.is_called_off:
                raise InputError("Someone has stopped it.")
            return self._launch([*before.attempts, verdict])
        except InputError as error:
            self.store.put(hosts.VERDICT, ALL_HOSTS, {**verdict, "end": " ".join(str(error).splitlines())})
            return {}

    def _hand_over(self, manifest: str, folder: Path, settings: Mapping[str, Any]) -> str:
        if self._task.check_mode:
            return f"\n\n{manifest}"
        name = kubernetes.name_of(settings)
        path = folder / f"train-{name}.yaml"
        try:
            files.write(path, manifest)
        except OSError as error:
            raise InputError(
                f"The manifest could not be written: {error}. Make room, or set rocm_report_dir."
            ) from None
        return (
            f"\n\nTokens: kubectl create secret generic {name} --from-env-file=FILE\n"
            f"Start:  kubectl apply -f {shlex.quote(shown(path))}\nLogs:   kubectl logs -f job/{name}\n"
            f"Stop:   kubectl delete -f {shlex.quote(shown(path))}"
        )


def _await_safety(found: hosts.JobState) -> None:
    if (seconds := recovery.seconds_until_safe(found)) > 0:
        show(f"training: waiting {seconds:.0f} s, until a node that does not answer must have ended its part")
        time.sleep(seconds)
