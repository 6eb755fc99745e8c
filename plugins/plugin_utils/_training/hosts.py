"""What each host has reported, and the job's state that follows from it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._run.store import SETTINGS, Runs, Stage

MESSAGE_CHARACTERS = 400
TRAININGS = Runs("train")
# What train_job returned before the start, at it, and at the end.
LOOK: Stage[dict[str, Any]] = Stage("look")
START: Stage[dict[str, Any]] = Stage("start")
END: Stage[dict[str, Any]] = Stage("end")
PLAN: Stage[dict[str, Any]] = Stage("plan")  # for all hosts, if the job was to be started
SENT: Stage[Any] = Stage("sent")  # see project.gather: read once, so that a restart runs what the first attempt ran
UNTIL: Stage[float] = Stage("until")  # when train_wait is over
VERDICT: Stage[dict[str, Any]] = Stage("verdict")  # on the latest failure


class Host(NamedTuple):
    name: str
    settings: Mapping[str, Any]
    answer: Mapping[str, Any]  # of train_job

    @property
    def reached(self) -> bool:
        return "record" in self.answer

    @property
    def ready(self) -> Mapping[str, Any]:
        return self.answer.get("ready") or {}

    @property
    def trouble(self) -> str:
        words = " ".join(str(self.answer.get("module_stderr") or self.answer.get("msg") or "no answer").split())
        words = words.removeprefix("Task failed: ")[-MESSAGE_CHARACTERS:]
        return f"It was not reached: {words}" if self.answer.get("unreachable") else words


def gather(variables: Mapping[str, Any], *stages: Stage[dict[str, Any]]) -> list[Host]:
    """Each targeted host, with the first of these results that it has."""
    me = variables["inventory_hostname"]
    store, hosts = TRAININGS.current(me), []
    settings = store.every(SETTINGS)
    for name in variables["ansible_play_hosts_all"]:
        answers = (store.get(stage, name) or {} for stage in stages if store.has(stage, name))
        hosts.append(Host(name, settings.get(name, settings[me]), next(answers, {})))
    return hosts


class JobState(NamedTuple):
    record: Mapping[str, Any]
    members: dict[str, Host | None]  # the supervised nodes; None for one that is not among the hosts
    state: str  # running, succeeded, failed, stopped or unknown
    verdict: dict[str, Any] | None = None  # once its failure has been judged
    queue: str | None = None  # a batch job's state in Slurm's queue
    is_called_off: bool = False  # someone has asked it to stop

    def status(self, name: str) -> Mapping[str, Any] | None:
        host = self.members[name]
        return host.answer["status"] if host and _is_of(host, self.record) else None

    @property
    def statuses(self) -> dict[str, Mapping[str, Any]]:
        return {name: status for name in self.members if (status := self.status(name))}

    @property
    def figures(self) -> Mapping[str, Any] | None:
        readings = [host.answer.get("figures") for name in self.statuses if (host := self.members[name])]
        return max(filter(None, readings), key=lambda each: (each["nan_count"], each["last_step"]), default=None)

    @property
    def attempts(self) -> list[dict[str, Any]]:
        """The attempts that failed before this run."""
        return list(self.record.get("attempts", ()))


def _is_of(host: Host, record: Mapping[str, Any]) -> bool:
    """Whether the host's latest record is this run's.

    The number is compared too, since a batch job's attempts share an id.
    """
    own = host.answer.get("record") or {}
    return (own.get("id"), own.get("number")) == (record["id"], record["number"])


def job_state(hosts: Sequence[Host]) -> JobState | None:
    """The run that is going on, or else the latest. None if no host knows of the job."""

    def recency(host: Host) -> tuple[bool, int, bool, bool, float]:
        own, state = host.answer["record"], (host.answer["status"] or {}).get("state")
        return state == "running", own["number"], state is not None, bool(host.answer.get("verdict")), own["created"]

    with_record = [host for host in hosts if host.answer.get("record")]
    if not with_record:
        return None
    record, by_name = max(with_record, key=recency).answer["record"], {host.name: host for host in hosts}
    found = JobState(record, {name: by_name.get(name) for name in record["supervised"]}, "unknown")
    states = {
        (found.status(name) or {}).get("state") or ("absent" if host and host.reached else "unknown")
        for name, host in found.members.items()
    }
    answers = [host.answer for host in with_record if host.answer["record"]["id"] == record["id"]]
    verdict = next(filter(None, (host.answer.get("verdict") for host in with_record if _is_of(host, record))), None)
    found = found._replace(state=_overall(states), verdict=verdict)
    found = found._replace(is_called_off=any(answer.get("called_off") for answer in answers))
    return _with_queue(found, [answer.get("queue") for answer in answers]) if record.get("batch") else found


def _with_queue(found: JobState, words: Sequence[str | None]) -> JobState:
    """A batch job lives for as long as Slurm has it, whatever became of its last attempt."""
    if found.state == "succeeded":
        return found
    if found.is_called_off and "" in words:
        return found._replace(state="stopped")
    if queue := next(filter(None, words), None):
        return found._replace(state="running", queue=queue)
    if "" not in words:
        return found if found.state == "running" else found._replace(state="unknown")
    return found._replace(state="failed") if found.state == "unknown" else found


def _overall(states: set[str]) -> str:
    for state in ("running", "stopped"):
        if state in states:
            return state
    if states - {"succeeded", "unknown"}:
        return "failed"
    return "unknown" if "unknown" in states else "succeeded"
