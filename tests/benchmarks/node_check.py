"""Time node_check against the ping module on a lab host, and measure its memory. It needs what `make test` needs."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.lab import Lab
from tests.sim import write_node
from tests.support.ansible import CHECKOUT, ansible
from tests.support.captures import unpack

MAX_MIB = 100
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def seconds(inventory, module, arguments, tasks):
    book = inventory.with_name("play.yml")
    book.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [{module: arguments}] * tasks}]))
    start = time.perf_counter()
    done = ansible("ansible-playbook", "-i", inventory, book)
    assert done.returncode == 0, done.stdout
    return time.perf_counter() - start


def peak_mib(root):
    module = "ansible_collections.gpuops.rocm.plugins.modules.node_check"
    arguments = json.dumps({"ANSIBLE_MODULE_ARGS": {"root": str(root)}})
    command = [sys.executable, "-c", PEAK, sys.executable, "-m", module]
    return int(subprocess.check_output(command, input=arguments, text=True, cwd=CHECKOUT / "collections")) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--tasks", type=int, default=10, help="how many more tasks the longer playbook has")
    options, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, Lab() as lab:
        folder = Path(scratch)
        folder.chmod(0o755)
        eight, capture = write_node(folder / "eight"), unpack("kfd-mi300x-cpx", folder / "cpx")
        lab.add("node01", mounts={capture: "/mnt/cpx"})
        inventory = lab.inventory(folder / "hosts")
        cases = {
            "ping": ("ansible.builtin.ping", {}),
            "8 GPUs and 8 ports, simulated": ("gpuops.rocm.node_check", {}),
            "63 partitions, captured": ("gpuops.rocm.node_check", {"root": "/mnt/cpx"}),
        }
        times = {name: [] for name in cases}
        for _ in range(options.rounds):
            for name, case in cases.items():
                times[name].append([seconds(inventory, *case, tasks) for tasks in (1, 1 + options.tasks)])
        whole = {name: statistics.median(one for one, _many in rounds) for name, rounds in times.items()}
        more = {name: statistics.median(many - one for one, many in rounds) for name, rounds in times.items()}
        task = {name: took / options.tasks for name, took in more.items()}
        print(f"ping: {whole['ping']:.2f} s as a command, {task['ping']:.2f} s as one more task")
        for name, root, target in zip(list(cases)[1:], (eight, capture), (2, 3)):
            ratios, memory = (whole[name] / whole["ping"], task[name] / task["ping"]), peak_mib(root)
            print(f"{name}: {ratios[0]:.2f} times as a command, {ratios[1]:.2f} as a task; {memory:.0f} MiB")
            missed = missed or max(ratios) > target or memory > MAX_MIB
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
