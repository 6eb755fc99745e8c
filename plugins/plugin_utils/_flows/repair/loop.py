"""One pass of repair, between the playbook's tasks. Each method takes the ledger, and may be tried on several."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypedDict

from ....module_utils._node.verdict import is_busy
from ....module_utils._runner.report import Host
from ..._ledger import repairs
from ..._ledger.identity import Index
from ..._ledger.incidents import MANY
from ..._ledger.records import Ledger, Machine
from ..._report import ticket
from ..._run.paths import shown
from . import plan
from .plan import Step

Hosts = Mapping[str, Host]
VERDICTS = {"mended": "Mended", "ticket": "Not mended", "open": "Not finished", "leave": "Left as it is"}
SILENT_S = 3600  # this long after its own waits would have ended, another controller's run counts as dead


class Outcome(TypedDict):
    kind: str  # a key of VERDICTS
    why: str


def _can_lend(host: Host) -> bool:
    """The gate takes a partner from Slurm for the proof, and gives it back."""
    return host["fit"] and not is_busy(host["facts"])


class Loop(NamedTuple):
    settings: Mapping[str, Mapping[str, Any]]  # by host
    now: float

    def machines(self, ledger: Ledger, names: Iterable[str]) -> dict[str, Machine]:
        index = Index(ledger)
        return {name: found for name in names if (found := index.named(name, self.settings[name]["__inventory"]))}

    def plan(self, ledger: Ledger, hosts: Hosts, fleet: Mapping[str, str], share: float) -> dict[str, Step]:
        """``fleet`` has the inventory of each GPU node, also of those outside this run."""
        machines, steps = self.machines(ledger, hosts), {}
        spare = {name for name, host in hosts.items() if _can_lend(host)}
        lost = [name for name, host in hosts.items() if not host["facts"]]
        is_outage = len(lost) > 1 and (len(lost) == len(hosts) or (len(lost) >= MANY and 2 * len(lost) > len(hosts)))
        for name, machine in machines.items():
            if repairs.is_taken(machine, self.now):
                steps[name] = plan.step("leave", "Another run is repairing it.")
            elif is_outage and name in lost:
                steps[name] = plan.step("leave", f"{len(lost)} nodes were not reached, so look for what they share.")
            elif planned := plan.decide(machine, hosts[name], self.settings[name], self.now, spare):
                steps[name] = planned
        for name in hosts.keys() - machines.keys():
            if not hosts[name]["fit"]:
                steps[name] = plan.step("leave", "It was not checked, or has no GPU. See the report.")
        index = Index(ledger)
        everyone = {name: index.named(name, source) for name, source in fleet.items()}
        begun = [
            name for name, machine in everyone.items() if machine and machine["repair"].get("state") in repairs.OPEN
        ]
        steps = plan.within_share(steps, begun, share, len(fleet))
        for name, planned in steps.items():
            if planned["kind"] != "leave":
                seconds = self.settings[name]["repair_job_wait"] + self.settings[name]["reboot_timeout"] + SILENT_S
                repairs.claim(machines[name], planned["kind"] != "ticket", self.now, seconds)
        return steps

    def begin(self, ledger: Ledger, steps: Mapping[str, Step], bundles: Mapping[str, str]) -> None:
        for name, machine in self.machines(ledger, steps).items():
            if name in bundles:
                machine["repair"]["bundle"] = bundles[name]
            if steps[name]["kind"] == "mend":
                repairs.begin(ledger, machine, plan.work(steps[name]), self.now)

    def judge(
        self, ledger: Ledger, steps: Mapping[str, Step], hosts: Hosts, snags: Mapping[str, str]
    ) -> dict[str, Outcome]:
        """``hosts`` are as the proof found them. ``snags`` says why a role or a reboot did not do its work."""
        outcomes = {}
        for name, machine in self.machines(ledger, steps).items():
            outcomes[name] = self._outcome(name, machine, steps[name], hosts.get(name), snags.get(name))
            repairs.end_attempt(machine, outcomes[name]["why"])
        return outcomes

    def _outcome(self, name: str, machine: Machine, planned: Step, host: Host | None, snag: str | None) -> Outcome:
        if planned["kind"] == "ticket":
            return Outcome(kind="ticket", why=planned["why"])
        if host and not host["facts"] and plan.restarts(planned) and not (planned["power_cycle"] and snag):
            done = "power-cycled" if planned["power_cycle"] else "rebooted"
            return Outcome(kind="ticket", why=f"It has not answered since it was {done}.")
        if snag or not host:
            return Outcome(kind="open", why=snag or "It left the run. See the error further up.")
        findings = plan.unfit_findings(host, self.settings[name])
        if not findings:
            if host["fit"] and host["level"] == "standard":
                return Outcome(kind="mended", why="It passed the level standard.")
            return Outcome(kind="open", why="A job took its GPUs before it was proven.")
        seen = [finding for finding in findings if not plan.is_unproven(finding)]
        more, own = (
            plan.remedy(seen, self.settings[name]["__has_power"]) if seen else None,
            list(filter(ticket.is_cause, seen)),
        )
        is_untried = more and plan.work(more) != plan.work(planned)
        if not own or (is_untried and plan.attempts_left(machine, self.settings[name], self.now) > 0):
            return Outcome(kind="open", why=f"It is still unfit. {plan.because(seen or findings)}")
        return Outcome(kind="ticket", why=f"It is still unfit. {plan.because(own)}")

    def end(self, ledger: Ledger, outcomes: Mapping[str, Outcome], hosts: Hosts, folder: str) -> dict[str, str]:
        """Write the tickets, and give the nodes up. Returns each ticket's path."""
        tickets = {}
        for name, machine in self.machines(ledger, outcomes).items():
            kind, why, repair = outcomes[name]["kind"], outcomes[name]["why"], machine["repair"]
            if kind == "ticket":
                own = ticket.own_faults(machine, self.now)
                path = ticket.write(machine, own, hosts[name]["facts"], [why], folder, repair.get("bundle"), self.now)
                tickets[name], repair["ticket"] = shown(path), path
                repairs.settle(ledger, machine, "ticket", f"A ticket was written. {why}", self.now)
            elif kind == "mended":
                repairs.settle(ledger, machine, "mended", f"It was repaired. {why}", self.now)
            repair.pop("owner", None)
        return tickets
