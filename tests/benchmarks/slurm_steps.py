"""The gate inside a job of a real Slurm on lab hosts: its steps, and the controller's processor time against ping's.

The controller's time includes every process that Ansible starts, even an srun that it does not wait for. A node's cost
is the difference between the medians for the two counts, divided by the nodes added.

Read "Benchmarks" in docs/development.md before you run it.
"""

import argparse
import json
import shlex
import statistics
import sys

from tests.support import rocm_stand_in
from tests.support.cluster import allocation, as_user, cluster, steps_so_far

MAX_PING_RATIO = 0.5  # at quick
INVENTORY = "examples/slurm/allocation.yml"
# It adopts the orphans (PR_SET_CHILD_SUBREAPER), so that their time counts too.
TIMER = """
import contextlib, ctypes, os, resource, subprocess, sys
assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0
status = subprocess.call(sys.argv[1:])
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime)
sys.exit(status)
"""


def command(what):
    if what == "ping":
        return f"ansible all -m ping -i {INVENTORY}"
    given = {"rocm_level": what, "rocm_expect": {"memlock": "8MiB"}}
    if what == "standard":  # the hosts have no rccl-tests and no perftest
        given["validate_skip"] = ["rccl.*", "rdma.bandwidth", "rdma.gpu_direct"]
    return f"ansible-playbook playbooks/validate.yml -i {INVENTORY} -e {shlex.quote(json.dumps(given))}"


def measure(slurm, job, what):
    """The Slurm steps and processor seconds of one run, without the tests' shared cache of packed modules."""
    before = steps_so_far(slurm, job)
    timed = f"SLURM_JOB_ID={job} timeout 900 python -c {shlex.quote(TIMER)} {command(what)}"
    seconds = float(as_user(slurm, f"unset ANSIBLE_CALLBACK_PLUGINS; {timed}").stdout.split()[-1])
    return steps_so_far(slurm, job) - before - 1, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs=2, default=[4, 16])
    parser.add_argument("--levels", nargs="+", choices=["quick", "standard"], default=["quick", "standard"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    few, many = options.counts
    taken = {what: {few: [], many: []} for what in ("ping", *options.levels)}
    with cluster(many, {rocm_stand_in.prefix(): "/opt/rocm"}) as slurm:
        for turn in range(-1, options.rounds):
            for count in (few, many):
                with allocation(slurm, f"-N{count} --gpus-per-node=1") as job:
                    # Turn -1 is a warm-up: it saves each node's error counters and record, which later runs expect.
                    for what in taken if turn >= 0 else ["quick"] * (count == many):
                        found = measure(slurm, job, what)
                        if turn >= 0:
                            taken[what][count].append(found)
    met, added = True, {}
    for what, runs in taken.items():
        steps = [sorted({steps for steps, _seconds in runs[count]}) for count in (few, many)]
        small, large = (statistics.median(seconds for _steps, seconds in runs[count]) for count in (few, many))
        added[what] = (large - small) / (many - few)
        ratio = added[what] / added["ping"]
        print(
            f"{what}: steps {steps[0]} for {few} nodes and {steps[1]} for {many}; {small:.2f} s and {large:.2f} s; "
            f"{added[what] * 1000:.0f} ms for each added node, {ratio:.2f} times ping's"
        )
        met &= what == "ping" or (steps[0] == steps[1] and (what != "quick" or ratio <= MAX_PING_RATIO))
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
