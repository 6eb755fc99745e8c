"""Jobs keep coming while upgrade, reboot, repair and the idle tests run, faults are planted, and runs are killed."""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

from .ansible import kill_midway
from .cluster import set_lanes
from .reboots import reboots
from .unattended import CHECK, HANG, KILLED, WRONG, plant, site

PERIOD_S = 10  # of the health check
PROVE_HOURS = 0.002
MAX_QUEUED = 3
TIMEOUT_S = 400
# A job that fails if our kernels run on its node at any time while it does.
JOB = """#!/bin/bash
echo "$SLURM_JOB_ID $SLURMD_NODENAME $EPOCHREALTIME" >> {folder}/starts
while ((SECONDS < {seconds})); do
  if pgrep -f 'gpuops-[k]ernels'; then
    ps -eo pid,ppid,etimes,stat,args --width 200 > {folder}/seen-$SLURM_JOB_ID
    exit 9
  fi
  sleep 0.3
done
"""
CHECKS = {"link": "pcie.link", "hang": "kernel.log", "wrong": "compute.exact"}
UPGRADE = {"host_tuning_kernel_parameters": "pcie_aspm=off", "rocm_allow_reboot": True}


class Fault(NamedTuple):
    kind: str
    node: str
    planted: float
    drained: float  # when Slurm's reason named it
    mended: float


class Outcome(NamedTuple):
    jobs: int
    idle_tests: int
    faults: list[Fault]
    violations: list[str]  # a message for each broken rule
    longest_wait_s: float  # that a job waited for an idle test
    longest_drain_s: float  # from a fault that the health check reads to its drain


class Soak:
    def __init__(self, own, jobs, kinds):
        self.own, self.slurm, self.min_jobs, self.kinds = own, own.slurm, jobs, kinds
        self.submitted, self.faults, self.violations, self.held = [], [], [], set()
        self.may_stop, self.random, self.began = threading.Event(), random.Random(23), time.time()

    def say(self, words):
        print(f"{time.time() - self.began:4.0f} s, {len(self.submitted)} jobs: {words}", flush=True)

    def queue(self, form, *more):
        return self.slurm.run(f"squeue -h -o '{form}' {' '.join(more)}").stdout.splitlines()

    def submit(self):
        """Submit jobs in bursts, so that nodes are sometimes idle."""
        while len(self.submitted) < self.min_jobs or not self.may_stop.is_set():
            rows = self.queue("%i %r", "-u ops")
            self.held |= {row for row in rows if "held" in row.lower()}
            if len(rows) < MAX_QUEUED:
                script = JOB.format(folder=self.own.shared, seconds=self.random.choice([1, 1, 1, 2, 3, 15]))
                words = f"sbatch --parsable -o /dev/null --gpus={self.random.choice([1, 4, 8])}"
                self.submitted.append(self.slurm.run(words, stdin=script).stdout.strip())
            time.sleep(self.random.choice([0.2, 0.2, 0.2, 0.5, 1, 1, 1, 2, 12]))

    def until_it_passes(self, name, *flags, **variables):
        """Rerun a playbook, as an operator would. It stops at a faulty node, and skips one that repair holds."""
        deadline = time.time() + TIMEOUT_S
        while (done := self.own.play(name, *flags, **variables)).status:
            self.say(f"{name} is run again, after: {done.output.rpartition('TASK [')[2][:600]}")
            assert time.time() < deadline, done
        self.say(f"{name} has passed")

    def maintain(self):
        for name, flags, variables in (("upgrade", ["-t", "host_tuning"], UPGRADE), ("reboot", [], {})):
            given = {**variables, "upgrade_batches": [1, "50%"]}
            before = sum(map(reboots, self.own.nodes))

            def is_midway(name=name, before=before):
                is_held = f"by {name} on" in str(self.slurm.reasons())
                return is_held and sum(map(reboots, self.own.nodes)) > before

            self.kill(self.own.words(name, *flags, **given), is_midway)
            self.say(f"{name} was killed")
            self.restart_slurmctld()
            self.until_it_passes(name, *flags, **given)

    def kill(self, words, when):
        """Kill a playbook midway. If a fault ends the run before the kill, start it again."""
        deadline = time.time() + TIMEOUT_S
        while True:
            try:
                return kill_midway(*words, when=when)
            except AssertionError:
                self.say(f"{words[0]} has ended before its kill")
                if time.time() > deadline:
                    raise

    def restart_slurmctld(self):
        stop = "pid=$(cat /run/slurmctld.pid) && kill $pid && timeout 60 tail --pid=$pid -s 0.1 -f /dev/null"
        self.slurm.run(f"{stop} && slurmctld", user="root")

    def await_reason(self, node, holds, what):
        self.slurm.wait(lambda: holds(self.slurm.reasons().get(node.name, "")), f"{what} of {node.name}", TIMEOUT_S)
        return time.time()

    def plant_until_found(self, kind, node):
        """When it was planted, and when the node was drained. A reboot may wipe a hang from the log unseen."""
        self.await_reason(node, lambda reason: not reason, "the service")
        planted, boots = time.time(), reboots(node)
        {
            "link": lambda: set_lanes(node, 8),
            "hang": lambda: node.write("/root/kern.log", HANG),
            "wrong": lambda: plant(node, WRONG),
        }[kind]()

        def is_wiped():
            return kind == "hang" and reboots(node) > boots

        # While a playbook holds the node it is drained too, and that playbook finds the fault.
        drained = self.await_reason(node, bool if kind != "wrong" else lambda r: "compute" in r, "the drain")
        self.await_reason(node, lambda reason: CHECKS[kind] in reason or is_wiped(), "the fault")
        self.own.status()
        is_found = not is_wiped() or any(each["check"] == CHECKS[kind] for each in self.own.changes())
        return (planted, drained) if is_found else self.plant_until_found(kind, node)

    def plant_faults(self):
        for kind, node in zip(self.kinds, self.own.nodes[::-1]):
            time.sleep(PERIOD_S)
            planted, drained = self.plant_until_found(kind, node)
            self.say(f"{node.name} is drained for {kind}")
            mended = time.time()
            if kind == "hang":
                self.until_it_passes("repair", "-l", node.name, rocm_allow_reboot=True)
            elif kind == "link":
                set_lanes(node, 16)
            else:
                plant(node)
                self.until_it_passes("validate", "-l", node.name)
            self.faults.append(Fault(kind, node.name, planted, drained, mended))

    def run(self):
        with ThreadPoolExecutor() as pool:
            jobs = pool.submit(self.submit)
            try:
                for work in [pool.submit(self.maintain), pool.submit(self.plant_faults)]:
                    work.result()
                self.slurm.wait(lambda: self.queue("%i", "-t CD -u root"), "an idle test", TIMEOUT_S)
            except BaseException:
                self.min_jobs = 0
                raise
            finally:
                self.may_stop.set()
            jobs.result()
        self.slurm.wait(lambda: not self.queue("%i", "-u ops"), "the last job", TIMEOUT_S)
        with contextlib.suppress(Exception):
            self.slurm.wait(lambda: not self.slurm.reasons(), "every node to be in service", 6 * PERIOD_S)
        return self.judge()

    def times(self, user):
        """Each job's id and state, and when it became eligible, started and ended."""
        rows = self.slurm.run(
            f"squeue -h -t all -u {user} -O JobID:12,State:16,EligibleTime:24,StartTime:24,EndTime:24"
        )
        for job, state, *stamps in map(str.split, rows.stdout.splitlines()):
            yield job, state, *(0 if "T" not in each else datetime.fromisoformat(each).timestamp() for each in stamps)

    def job_evidence(self, job):
        """The processes that the job saw, and Slurm's log up to the job's end."""
        log = f"tac /var/log/slurm/slurmctld.log | grep -m1 -A60 'JobId={job}\\b' | tac"
        return self.slurm.run(f"cat {self.own.shared}/seen-{job}; {log}", user="root", check=False).stdout

    def judge(self):
        nodes, jobs, violations = self.own.status(), list(self.times("ops")), [f"Held: {row}" for row in self.held]
        tests = [(start, end) for _job, state, _ready, start, end in self.times("root") if state == "COMPLETED"]
        violations += [
            f"The job {job} is {state}.\n{self.job_evidence(job)}"
            for job, state, *_times in jobs
            if state != "COMPLETED"
        ]
        starts = [line.split() for line in (self.own.shared / "starts").read_text().splitlines()]
        if sorted(job for job, _node, _at in starts) != sorted(self.submitted):
            violations.append("Not every job has started just once.")
        for fault in self.faults:
            # The prolog sees a narrow link or a hang at once. Wrong products count only once a test has found them.
            since = fault.drained if fault.kind == "wrong" else fault.planted + 3
            late = [job for job, node, at in starts if node == fault.node and since < float(at) < fault.mended]
            violations += [f"The job {job} started on {fault}." for job in late]
        notified = sorted((each["host"], each["check"]) for each in self.own.changes() if each["state"] == "unfit")
        if notified != sorted((fault.node, CHECKS[fault.kind]) for fault in self.faults):
            violations.append(f"The notifications were {self.own.changes()}.")
        violations += [f"{name} is out of service: {why}" for name, why in self.slurm.reasons().items()]
        violations += [f"{name} is {node['state']}." for name, node in nodes.items() if node["state"] == "unfit"]
        violations += [f"{node.name} has had {reboots(node)} reboots." for node in self.own.nodes if reboots(node) < 2]
        violations += [f"A reboot hit {step}" for node in self.own.nodes if (step := node.run(f"cat {KILLED}").stdout)]
        waits = [
            min(start, end) - max(ready, began) for _job, _state, ready, start, _end in jobs for began, end in tests
        ]
        drains = [fault.drained - fault.planted for fault in self.faults if fault.kind != "wrong"]
        return Outcome(len(jobs), len(tests), self.faults, violations, max([0, *waits]), max([0, *drains]))


def soak(nodes, jobs, kinds):
    conf = {"Prolog": CHECK, "HealthCheckProgram": CHECK, "HealthCheckInterval": PERIOD_S}
    with site(nodes, conf, slurm_gpu_prove_hours=PROVE_HOURS) as own:
        return Soak(own, jobs, kinds).run()
