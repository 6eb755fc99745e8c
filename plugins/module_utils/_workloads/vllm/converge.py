"""One run of ``vllm_server``. The work goes on in a process of its own, so a lost connection cuts no switch short."""

import fcntl
import json
import os
from collections.abc import Mapping, Sequence
from typing import IO, Any, Callable

from ..._base.errors import InputError
from ..._containers import engines
from ..._containers.images.store import amount
from ..._system import background, systemd
from ..._system.changes import STATE, Changes, SetupError
from ..placement import devices, entries
from . import cache, plan, release, servers, switch, unit
from .hub import Hub
from .release import Release

Report = Callable[[str], None]


def converge(changes: Changes, **arguments: Any) -> dict[str, Any]:
    """The module's result. While that has ``progress``, ask again with the same ``job`` and no servers."""
    job_id = arguments["job"] or os.urandom(8).hex()
    if arguments["servers"] or not arguments["job"]:
        if changes.check_mode:
            return Run(changes, arguments).carry_out(lambda _text: None, lambda _text: None)
        with _lock():
            run = Run(Changes(check_mode=False), arguments)
            background.start(job_id, run.as_job)
    result = background.wait(job_id, arguments["progress_interval"] if arguments["job"] else None)
    if result.get("failed") and "changes" not in result:
        raise SetupError(result["msg"])
    changes.actions, changes.diffs, changes.warnings = result.pop("changes", ([], [], []))
    return result


def _lock() -> IO[bytes]:
    """Take the node's lock on its servers. The background job inherits it."""
    STATE.mkdir(parents=True, exist_ok=True)
    stream = os.fdopen(os.open(STATE / "vllm.lock", os.O_WRONLY | os.O_CREAT, 0o600), "wb")
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        stream.close()
        raise SetupError("An earlier run is still changing this node's servers. Run again when it has ended.") from None
    return stream


class Run:
    def __init__(self, changes: Changes, arguments: Mapping[str, Any]) -> None:
        self.changes, self.timeout = changes, entries.value_of(entries.positive, arguments["timeout"], "timeout")
        self.api_key = servers.secret(arguments["api_key"], "api_key")
        url = entries.value_of(entries.url, arguments["hub_url"], "hub_url")
        self.hub = Hub(url, servers.secret(arguments["hf_token"], "hf_token"))
        self.asked = servers.parse(arguments["servers"], "servers", self.api_key)
        if not systemd.running():
            raise SetupError("The servers are systemd services, and systemd is not running on this node.")
        self.working, self.node = release.last_working(), devices.read()
        self._refuse_to_drop_keys()
        earlier = next((each.cache_dir for each in self.working.values()), None)
        given = entries.value_of(entries.folder, arguments["cache_dir"], "cache_dir")
        self.folder = given or earlier or cache.default_folder()
        self.planned = plan.make(self.asked, self.working, self.node, self.hub)
        if self.planned:
            cache.check_folder(self.folder)
            cache.check_room(self.folder, [each.model for each in self.planned])
            self.engine = engines.engine_for_changes(arguments["engine"], changes.check_mode)
        pinned = {entry.get("name"): entry.get("candidates") for entry in arguments["images"]}
        self.images = {
            name: engines.stored_name(self.engine, pinned.get(name) or [name], changes.check_mode)
            for name in {each.server["image"] for each in self.planned}
        }

    def _refuse_to_drop_keys(self) -> None:
        """A run from a shell that lacks VLLM_API_KEY must not open a server that a proxy makes public."""
        for name in (server["name"] for server in servers.present(self.asked)):
            if not self.api_key and name in self.working and self.working[name].api_key:
                raise SetupError(
                    f"The server {name} has an API key, and this run has none. Set vllm_api_key, or VLLM_API_KEY on "
                    "the controller. To serve without one, first remove the server with `state: absent`."
                )

    def as_job(self, worker: background.Worker) -> dict[str, Any]:
        """A download stops when the controller has gone. A switch goes on to its end."""
        try:
            result = self.carry_out(worker.report, lambda text: worker.put("progress", {"progress": self._hide(text)}))
        except (InputError, OSError) as error:
            result = {"failed": True, "msg": self._hide(str(error))}
        return {**result, "changes": [self.changes.actions, self.changes.diffs, self.changes.warnings]}

    def carry_out(self, report_download: Report, report: Report) -> dict[str, Any]:
        self._warn()
        self._download(report_download)
        work = switch.Switch(self.changes, self.working, self.timeout, report)
        for server in self.asked:
            if server["state"] == "absent":
                work.remove(server["name"])
        releases = [self._release(each) for each in self.planned]
        for group in switch.groups(releases, self.working):
            work.apply(group)
        result: dict[str, Any] = {"simulated": self.node.simulated, "servers": self._describe(releases, work.answers)}
        if work.failures:
            failures = [{key: self._hide(text) for key, text in failure.items()} for failure in work.failures]
            result.update(failed=True, failures=failures, msg=" ".join(failure["summary"] for failure in failures))
        return result

    def _warn(self) -> None:
        warnings, names = self.changes.warnings, [server["name"] for server in self.asked]
        warnings += [warning for each in self.planned for warning in each.layout.warnings]
        warnings += [
            f"The server {name} is not listed, and was left as it is. To remove it, list it with `state: absent`."
            for name in self.working
            if name not in names
        ]
        if any(servers.is_public(each.server) for each in self.planned):
            warnings.append(
                "vLLM speaks plain HTTP, and asks for the key under /v1 but not at /invocations, /tokenize or "
                "/metrics. Limit who can reach a public server with a firewall or a reverse proxy."
            )

    def _download(self, report: Report) -> None:
        if self.planned and not os.path.isdir(self.folder) and self.changes.record(f"create {self.folder}"):
            os.makedirs(self.folder)
        for each in {cache.key(each.model): each for each in self.planned if each.model.commit}.values():
            lacking = cache.missing(self.folder, each.model)
            action = f"download {each.model.name} at {each.model.commit} ({amount(sum(lacking.values()))})"
            if lacking and self.changes.record(action):
                image = self.images[each.server["image"]]
                cache.download(self.engine, image, self.hub, self.folder, each.model, report)

    def _release(self, planned: plan.Planned) -> Release:
        server, model, layout, claim = planned
        text = unit.text(server, model, layout, self.engine, self.images[server["image"]], self.folder, self.hub.url)
        return Release(
            server["name"], text, self.api_key, server["host"], server["port"], server["served_name"] or model.name,
            layout.size, self.folder, model, claim,
        )  # fmt: skip

    def _describe(self, releases: Sequence[Release], answers: Mapping[str, str]) -> list[dict[str, Any]]:
        """The servers that run with the requested settings, or in check mode would."""
        now = self.working if self.changes.check_mode else release.last_working()
        return [
            {
                "name": new.name,
                "service": unit.name_of(new.name),
                "host": new.host,
                "url": new.url,
                "model": new.served_name,
                "commit": new.model.commit,
                "gpus": [gpu.number for gpu in self.node.gpus if gpu.bdf in new.claim.gpus],
                "tensor_parallel_size": new.size,
                "completion": answers.get(new.name),
            }
            for new in releases
            if self.changes.check_mode or (new.name in answers and new.runs_as(now.get(new.name)))
        ]

    def _hide(self, text: str) -> str:
        """Mask secrets in the text.

        Ansible masks only those of this call, and only in the form in which they were typed.
        """
        for secret in filter(None, (self.api_key, self.hub.token, *(each.api_key for each in self.working.values()))):
            for form in (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1]):
                text = text.replace(form, "********")
        return text
