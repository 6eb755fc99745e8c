"""The ledger during one run of the gate: it gives the checks each host's history, and judges their results."""

from collections.abc import Collection, Iterator, Mapping

from ...module_utils._base.errors import InputError
from ...module_utils._runner.report import Host
from ...module_utils._runner.result import Results
from .._gate.fleet.checks import Member, Past
from .._gate.result import HostRun
from .._run import bulk
from .._run.commands import Start
from . import disk, from_jobs
from .arrival import arrive
from .identity import Index
from .records import DAY_S, Ledger, Machine
from .update import update

PEER_DAYS = 14  # an older record of a node is not compared with others


class Memory:
    def __init__(
        self, runs: list[HostRun], hosts: Collection[str], states: Mapping[str, disk.State] | None = None
    ) -> None:
        """``hosts`` has all names of the inventory. ``states`` has the states that were already read, by folder."""
        self._hosts, self._at = set(hosts), max(run.at for run in runs)
        self._in_this_run = {run.name for run in runs}
        self._runs: dict[str, list[HostRun]] = {}
        for run in runs:
            if not run.stranger and not run.left_alone and run.facts.get("source") != "bundle":
                self._runs.setdefault(run.settings["validate_history_dir"], []).append(run)
        with bulk.gc_paused():
            self._states = {
                folder: (states or {}).get(folder) or disk.read_for_update(folder, self._at) for folder in self._runs
            }
        self._indexes = {folder: Index(state.ledger) for folder, state in self._states.items()}
        self._machines: dict[str, Machine] = {}
        for folder, state in self._states.items():
            self._machines.update(arrive(state.ledger, self._indexes[folder], self._runs[folder]))
        self.not_remembered: str | None = None

    def _members(self, folder: str, index: Index) -> dict[str, Machine]:
        return index.members({run.settings["__inventory"] for run in self._runs[folder]}, self._hosts)

    def past(self, run: HostRun) -> Past:
        machine = self._machines.get(run.name)
        return Past(machine["had"], machine["accepted"], machine["usual"]) if machine else Past()

    def peers(self) -> Iterator[Member]:
        """The inventory's hosts that are not in this run, as they were last seen."""
        oldest = self._at - PEER_DAYS * DAY_S
        for folder, index in self._indexes.items():
            for name, machine in self._members(folder, index).items():
                if name not in self._in_this_run and (profile := machine["profile"]) and machine["profiled"] > oldest:
                    profile = profile if machine["measured"] > oldest else {**profile, "speeds": None}
                    yield Member(name, profile, dict.fromkeys(machine["stated"]))

    def judge(self, results: Mapping[str, Results], start: Start, save: bool) -> dict[str, Host]:
        """Update the ledger, and return the report entry of each host that it covers. Call it only once."""
        hosts: dict[str, Host] = {}
        for folder in self._states:
            hosts.update(self._judge(folder, results, start, save))
        return hosts

    def _judge(self, folder: str, results: Mapping[str, Results], start: Start, save: bool) -> dict[str, Host]:
        """Judge one ledger's hosts. If another run has written meanwhile, they are judged again on its state."""
        state, runs, hosts = self._states[folder], self._runs[folder], dict[str, Host]()
        may_write = not save or disk.may_write(folder)

        def change(ledger: Ledger) -> None:
            index = self._indexes[folder] if ledger is state.ledger else Index(ledger)
            machines = self._machines if ledger is state.ledger else arrive(ledger, index, runs)
            members = {**self._members(folder, index), **{run.name: machines[run.name] for run in runs if run.facts}}
            hosts.update(update(ledger, runs, results, machines, members, self._hosts, start, may_write))

        try:
            if save and may_write:
                disk.update(folder, self._at, change, state)
        except InputError as error:
            self.not_remembered = str(error)
        if not hosts:
            change(state.ledger)
        if not may_write:
            handed_in = from_jobs.hand_in(folder, [(run, self._machines[run.name]) for run in runs])
            self.not_remembered = (
                f"The ledger in {folder} could not be written by this user. Its open faults count, and this run "
                f"closes none.{' The tests that failed were handed in.' * handed_in}"
            )
        return hosts
