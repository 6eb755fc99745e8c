"""One fortnight: an operator and a cluster act at random, and after each step all views must agree with the model."""

import random
import shlex
from collections import Counter
from pathlib import Path

import yaml
from ansible_collections.gpuops.rocm.plugins.module_utils._node import metrics
from ansible_collections.gpuops.rocm.plugins.module_utils._node.verdict import is_fit
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.report import date
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler.scontrol import Node
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import drain, health
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.accept import rows, signoff, tickets
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.repair.loop import Loop
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import amend, disk
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.memory import Memory
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import folder
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.assemble import assemble
from ansible_collections.gpuops.rocm.plugins.plugin_utils._status import view
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import placement

from tests.support import fleet, train_plans
from tests.support.ledger import DAY, HOUR, START, UNREACHED

from . import world
from .model import EVENTS, NEED_A_NEW_GPU, NEED_A_REBOOT, Model
from .world import CHECKS, IN_THE_GPU, Gpu, Machine

NAMES = ("n1", "n2", "n3", "n4")
SITE = [{"id": "site.scratch", "command": "true"}]
REPAIR = {"repair_attempts": 2, "repair_job_wait": 0, "reboot_timeout": 60, "rocm_allow_reboot": True}
REPAIR.update(repair_slurm_drains=False, __has_power=False)
WEIGHTS = {"add_fault": 8, "reboot": 2, "swap_part": 2, "swap_names": 1, "step_clock": 1, "waive": 1, "outage": 1}
WEIGHTS.update(validate=10, clear=1, accept=2, repair=2, mend=3)


class Fortnight:
    def __init__(self, seed, place):
        self.random, self.place, self.log, self.counts = random.Random(seed), Path(place), [], Counter()
        self.machines = {name: Machine(f"machine-{name}") for name in NAMES}
        self.model, self.known = Model(), {}  # by host name, the machine that the ledger should match it to
        self.time, self.offset, self.moment, self.waivers = START, 0, 0, {}
        self.job = train_plans.settings(train_model="llama3.1_8B")
        self.kinds = self.random.sample(sorted(set(CHECKS) - {"scratch"}), self.random.choice([1, 3, 9]))
        self.unread, self.cleared = set(), set()  # since the last reading: new events, and machines that were cleared
        self.reasons = dict.fromkeys(NAMES)  # Slurm's drain reasons
        self.defaults = fleet.settings(
            validate_history_dir=str(place), inventory_file="cluster", validate_commands=SITE
        )

    def play(self):
        self.gate(NAMES, "standard")
        while self.time < START + 14 * DAY:
            self.time += self.random.choice([60, 600, HOUR, HOUR, 5 * HOUR, 13 * HOUR, 30 * HOUR]) + 1
            (step,) = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
            self.counts[step] += 1
            getattr(self, step)(self.random.choice([*NAMES, *["n1"] * 6]))  # so that faults overlap on n1
            self.check_status()
        return self.counts

    @property
    def now(self):
        """The time by the controller's clock, which may have been stepped."""
        return self.time + self.offset

    def expect(self, holds, *what):
        assert holds, "\n".join([*map(repr, self.log), f"At the last step: {what}", *self.open_faults()])

    def open_faults(self):
        for machine in disk.read(self.folder)["machines"].values():
            own = [(f["finding"]["check"], f["serial"], f["held"]) for f in machine["faults"] if not f["closed"]]
            wanted = [(f.kind, f.gpu, f.held) for f in self.model.open(machine["ids"].get("system_id"))]
            yield from [f"{machine['name']}: the ledger has {own}, and the model {wanted}"] if own or wanted else []

    # What happens to the cluster

    def add_fault(self, name):
        """Give the node a fault that no other node has. A shared fault would count as an incident."""
        machine, kind = self.machines[name], self.random.choice(self.kinds)
        others = [each for each in self.machines.values() if each is not machine]
        if any(kind in (*each.sick, *each.gpu.sick, *each.events) or self.has(each, kind) for each in others):
            return
        self.log.append(("sick", name, kind))
        if kind in EVENTS:
            machine.happen(kind, self.time)
            self.unread.add((machine.id, kind))
        else:
            (machine.gpu if kind in IN_THE_GPU else machine).sick.add(kind)

    def has(self, machine, kind):
        return any(fault.kind == kind for fault in self.model.open(machine.id))

    def reboot(self, name):
        self.log.append(("reboot", name))
        self.machines[name].reboot()
        if self.random.random() < 0.5:
            self.machines[name].sick.discard("lost")

    def swap_part(self, name):
        """Replace the node's GPU with a new one, or swap it with another node's."""
        one, other = self.machines[name], self.machines[self.random.choice(NAMES)]
        self.log.append(("swap GPUs", one.id, other.id))
        one.gpu, other.gpu = (Gpu(),) * 2 if one is other else (other.gpu, one.gpu)
        for machine in (one, other):
            machine.reboot()
            machine.sick.discard("lost")

    def swap_names(self, name):
        other = self.random.choice(NAMES)
        self.log.append(("swap names", name, other))
        for table in (self.machines, self.reasons):
            table[name], table[other] = table[other], table[name]

    def step_clock(self, _name):
        self.offset += self.random.choice([-2 * DAY, -HOUR, HOUR, 2 * DAY])
        self.log.append(("clock", self.offset))

    def outage(self, _name):
        """The file server goes away, and comes back."""
        for machine in self.machines.values():
            machine.sick.add("scratch")
        self.gate(NAMES, "quick")
        self.repair(None)
        for machine in self.machines.values():
            machine.sick.discard("scratch")
        self.gate(NAMES, "quick")

    # What the operator does

    def waive(self, name):
        kind = self.random.choice(self.kinds)
        self.waivers[name, kind] = date(self.now + self.random.choice([0, 3]) * DAY)
        self.log.append(("waive", name, kind, self.waivers[name, kind]))

    def validate(self, name):
        names = self.random.choice([NAMES, [name], sorted({name, self.random.choice(NAMES)})])
        odd = {self.random.choice(["hidden", "unreached"]): [name]} if self.random.random() < 0.3 else {}
        self.gate(names, self.random.choice(["quick", "standard"]), **odd)

    def clear(self, name):
        if name in self.known:
            self.log.append(("clear", name))
            disk.update(self.folder, self.now, lambda old: amend.apply(old, {name: "cluster"}, "clear", "Ok", self.now))
            self.model.clear(self.known[name])
            self.cleared.add(self.known[name])

    def accept(self, name, names=None, mended=()):
        """With every step signed, a node is accepted if and only if it is fit."""
        hosts = self.gate(names or [name], "standard", accepting=True, mended=mended)
        signed = signoff.signatures([{"step": sorted(rows.ids()), "hosts": list(hosts), "by": "the buyer"}])
        nodes = {
            key: signoff.of_node(key, rows.Node(host, {}, [], "", False), signed, "") for key, host in hosts.items()
        }
        for key, node in nodes.items():
            self.expect((node["verdict"] == "accepted") == hosts[key]["fit"], "sign-off", key)
        tickets.write(nodes, hosts, dict.fromkeys(nodes, self.defaults), self.place, self.now)
        for key in (key for key, node in nodes.items() if node["ticket"]):
            self.ticket(key, [fault for fault in self.blocking(key) if fault.seen and not self.is_over(key, fault)])

    def is_over(self, name, fault):
        """Whether the fault has stopped, and needs only a passing test to close."""
        machine = self.machines[name]
        is_due = fault.kind in NEED_A_REBOOT and (machine.id, machine.boot) in fault.seen
        shows = (fault.kind in machine.shows(self.time) and not fault.mended) or fault.kind == "lost" in machine.sick
        return (fault.mended or fault.kind in (*EVENTS, "lost")) and not (fault.held or is_due or shows)

    def ticket(self, name, faults):
        faults = [fault for fault in faults if fault.kind != "scratch"]
        self.expect(faults, "a ticket for no fault of its own", name)
        self.counts["tickets"] += 1
        for fault in faults:
            fault.held, fault.mended = f"ticket {len(self.log)} {name}", False

    def repair(self, _name):
        hosts = self.gate(NAMES, "quick")
        loop = Loop({name: {**self.defaults, **REPAIR, "slurm_gpu_drain": True} for name in NAMES}, self.now)
        steps = self.update(loop.plan, hosts, dict.fromkeys(NAMES, "cluster"), 1)
        self.log.append(("repair", {name: step["kind"] for name, step in steps.items()}))
        self.expect({name for name, host in hosts.items() if not host["fit"]} <= set(steps), "the plan lacks a node")
        self.expect(
            all(steps[name]["kind"] == "prove" for name in steps if hosts[name]["fit"]), "a plan for a fit node"
        )
        steps = {name: step for name, step in steps.items() if step["kind"] != "leave"}
        self.update(loop.begin, steps, {})
        proven = [name for name, step in steps.items() if step["kind"] != "ticket"]
        for name in (name for name in proven if steps[name]["reboot"]):
            self.machines[name].reboot()
        names = sorted({*proven, *(partner for name in proven for partner in steps[name]["partners"])})
        proof = self.gate(names, "standard") if names else {}
        outcomes = self.update(loop.judge, steps, {name: proof[name] for name in proven}, {})
        for name in self.update(loop.end, outcomes, {**hosts, **proof}, str(self.place)):
            self.ticket(name, [fault for fault in self.blocking(name) if fault.seen and not self.is_over(name, fault)])
        for name in proven:
            self.expect((outcomes[name]["kind"] == "mended") == proof[name]["fit"], "repair's outcome", name)

    def mend(self, name):
        """Read what the node needs, do just that, and paste the commands."""
        machine = self.machines[name]
        self.gate([name], "quick")
        own = next(node for node in self.status()["nodes"] if node["name"] == name)
        ways = [each["fault"] for each in own["findings"] if each["makes_unfit"] and "fault" in each]
        commands, blocking = list(dict.fromkeys(way["command"] for way in ways)), self.blocking(name)
        self.log.append(("mend", name, commands))
        if machine.gpu.sick or any(fault.kind in NEED_A_NEW_GPU and fault.held for fault in blocking):
            machine.gpu = Gpu()
            machine.reboot()
        if machine.sick & {"lost", "narrow"} or any("has rebooted" in way["closes"] for way in ways):
            machine.reboot()
        if "flap" in machine.events and any(fault.kind == "flap" for fault in blocking):
            machine.happen("flap", self.time)  # as its cable is changed
        machine.sick = set()
        partners_help = [self.paste(command) for command in commands]
        if commands and all(partners_help) and not self.waivers:
            self.counts["pasted"] += 1
            self.expect(self.model.is_fit(machine.id, date(self.now)), "unfit after its printed command", name)

    def paste(self, command):
        """Run a printed command. Returns whether the node's partners were healthy enough to take part."""
        words = shlex.split(command)
        names, given = words[words.index("-l") + 1].split(","), words[-1]
        variables = yaml.safe_load(given) if given.startswith("{") else dict(each.split("=") for each in given.split())
        mended = variables.get("validate_mended", "").split(",")
        if "accept" in words[1]:
            self.accept(None, names, mended)
        else:
            self.gate(names, variables["rocm_level"], mended=mended)
        return set(names[1:]) <= set(self.sound)

    # The gate, and the views

    @property
    def folder(self):
        return str(self.place)

    def update(self, step, *arguments):
        return disk.update(self.folder, self.now, lambda ledger: step(ledger, *arguments))

    def blocking(self, name):
        return self.model.blocking(self.known[name], date(self.now))

    def gate(self, names, level, hidden=(), unreached=(), accepting=False, mended=()):
        self.log.append(("gate", self.now - START, names, level, hidden, unreached, accepting, mended))
        self.moment, self.time = self.moment + 1, self.time + 1
        waivers = [
            {"check": CHECKS[kind], "hosts": [name], "subject": None, "reason": "Known", "until": until}
            for (name, kind), until in self.waivers.items()
        ]
        settings = {**self.defaults, "rocm_level": level, "__started": self.now}
        settings.update(validate_waivers=waivers, validate_mended=list(mended))
        answers = {name: dict(UNREACHED) for name in names}
        for name in (name for name in names if name not in unreached):
            machine = self.machines[name]
            answers[name] = {"node": (read := world.reading(machine, self.time))}
            answers[name].update(world.kernels(machine, read, name in hidden) if level != "quick" else {})
            answers[name].update({world.RVS["id"]: world.rvs(machine, read, self.moment + 0.9)} if accepting else {})

        def judge(save):
            runs = [fleet.host_run(name, settings, own, self.moment) for name, own in answers.items()]
            return assemble(runs, self.now, fleet.start, Memory(runs, NAMES), save)

        self.sound = []
        if level != "quick" and len(names) > 1:
            so_far = judge(save=False)["hosts"].items()
            self.sound = [
                n for n, host in so_far if is_fit([f for f in host["findings"] if f["check"] != "host.history"], False)
            ]
        for name in self.sound if len(self.sound) > 1 else ():
            answers[name]["fabric"] = world.rails(
                self.machines[name], next(each for each in self.sound if each != name)
            )
        report = judge(save=True)
        self.update_model(answers, hidden, mended)
        self.check_report(report)
        return report["hosts"]

    def update_model(self, answers, hidden, mended):
        model, today = self.model, date(self.now)
        reached = {name: self.machines[name] for name, own in answers.items() if "facts" in own["node"]}
        ids = {machine.id for machine in reached.values()}
        self.known = {name: key for name, key in self.known.items() if key not in ids}
        self.known.update({name: machine.id for name, machine in reached.items()})
        model.arrive({machine.id: machine.gpu.serial for machine in reached.values() if "lost" not in machine.sick})
        for name in answers:
            key = self.known.setdefault(name, f"nobody {len(self.log)} {name}")
            model.waived[key] = {
                kind: until for (host, kind), until in self.waivers.items() if host == name and until >= today
            }
            (model.unreached.discard if name in reached else model.unreached.add)(key)
        for name, machine in reached.items():
            model.boot[machine.id] = machine.id, machine.boot
            if name in mended:
                model.mark_mended(machine.id)
            has_gpu = "lost" not in machine.sick
            tests = {"read": True, "gpu read": has_gpu, "fabric": "fabric" in answers[name]}
            tests["gpu"] = has_gpu and "kernels" in answers[name] and name not in hidden
            tests["all that are there"] = tests["gpu"] or (not has_gpu and "kernels" in answers[name])
            tests["rvs"] = has_gpu and world.RVS["id"] in answers[name]
            needs = {"wrong": "gpu", "slow": "gpu", "rvs": "rvs", "rail": "fabric"}
            failing = machine.shows(self.time) | {k for k in machine.sick | machine.gpu.sick if tests.get(needs.get(k))}
            found = dict.fromkeys(sorted(failing), (self.now, None))
            found.update(
                {kind: (at + self.offset, mark) for kind, (mark, at) in machine.events.items() if kind in found}
            )
            model.gate(machine.id, (machine.id, machine.boot), found, {t for t in tests if tests[t]}, self.now, today)
            fresh = {kind for kind in EVENTS if (machine.id, kind) in self.unread}
            past = EVENTS if name in mended or machine.id in self.cleared else EVENTS - fresh
            self.unread -= {(machine.id, kind) for kind in failing}
            self.cleared.discard(machine.id)
            for kind in failing - past - set(model.waived[machine.id]):
                self.expect(not model.is_fit(machine.id, today), "the model calls a sick node fit", name, kind)
        for name in answers:
            if self.known[name] in model.gpu:
                model.hold_repeats(self.known[name], self.now, today)

    def check_report(self, report):
        hosts, today = report["hosts"], date(self.now)
        fit = [name for name in hosts if self.model.is_fit(self.known[name], today)]
        self.expect([name for name in hosts if hosts[name]["fit"]] == fit, "the report", fit)
        self.expect(folder.lists(report)["fit.txt"].split() == fit, "fit.txt")
        sick = [
            line.split('"')[1]
            for line in metrics.render(report).splitlines()
            if "_host_sick{" in line and line[-1] == "1"
        ]
        self.expect(set(sick) == set(hosts) - set(fit), "the metrics")
        self.counts["fit"] += len(fit)
        self.counts["unfit"] += len(hosts) - len(fit)
        self.check_train(hosts, fit)
        self.check_slurm(hosts, fit)

    def check_train(self, hosts, fit):
        ready = [train_plans.host(name, self.job) for name in hosts]
        _chosen, left_out = placement.choose(ready, hosts)
        self.expect(
            {name for name, why in left_out.items() if why.startswith("It is not fit")} == set(hosts) - set(fit),
            "train",
        )

    def check_slurm(self, hosts, fit):
        nodes = {
            n: Node(n, n, n, ["idle", *["drain"] * bool(why)], why, [], [], {"": 8}) for n, why in self.reasons.items()
        }
        for move in drain.plan(nodes, {name: health.of(host) for name, host in hosts.items()}, 1):
            if move.kind != "leave":
                self.reasons[move.node] = move.text or None
        for name in (name for name, host in hosts.items() if host["facts"]):
            if any(fault.kind != "scratch" for fault in self.blocking(name)):
                self.expect(self.reasons[name], "Slurm has not drained", name)
            self.expect("site.scratch" not in (self.reasons[name] or ""), "a drain for an incident", name)
            self.expect(not (name in fit and self.reasons[name]), "Slurm has not resumed", name, self.reasons[name])

    def status(self):
        return view.build(self.folder, dict.fromkeys(NAMES, "cluster"), self.now, self.now, fleet.start)

    def check_status(self):
        shown = {node["name"]: node["state"] == "fit" for node in self.status()["nodes"]}
        wanted = {name: self.model.is_fit(key, date(self.now)) for name, key in self.known.items()}
        self.expect(shown == wanted, "status", shown, wanted)
