"""Time the ledger: the gate's controller work with a year of history against none, status for 1,000 nodes against 100,
and `status -l` for one of the 1,000 against Ansible's own start.

The gate writes the first six days. Later days repeat the sixth day's figures, with noise and a change for one node in
50, and go through the ledger's own writer. Each timing is a process of its own.

`status -l` is timed by the clock, through ansible-playbook with the clone's settings, for a node with an open fault.
Ansible's own start is the same command with a playbook of one `debug` task, with none of our callbacks.
"""

import argparse
import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._runner.result import system
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fleet.speed import suspects
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import disk
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.memory import Memory
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import folder, summary
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.assemble import assemble, fleet_of
from ansible_collections.gpuops.rocm.plugins.plugin_utils._status import output, view

from tests.benchmarks.fleet import recorded
from tests.support.ansible import BRIEF, ansible

DAYS, GATE_DAYS = 365, 6
MAX_GATE_RATIO, MAX_STATUS_RATIO, MAX_MIB, MAX_ONE_NODE_RATIO = 1.2, 12, 1024, 2
START, DAY = 1798761600, 86400


def fleet(count):
    with tempfile.TemporaryDirectory() as scratch:
        runs = list(recorded(count, Path(scratch)))
    for run in runs:
        for gpu in run.facts.get("gpus", ()):
            gpu["serial"] = f"{run.name}{gpu['bdf'][5:7]}"
        for result in run.tests.values():
            result["system"] = system(run.facts)
    return runs


def on_day(runs, ledger, day):
    settings = {**runs[0].settings, "validate_history_dir": ledger, "__started": START + day * DAY}
    settings["__inventory"] = inventory_of(ledger)
    return [replace(run, settings=settings) for run in runs]


def inventory_of(ledger):
    return f"{Path(ledger).resolve()}.hosts"


def assemble_and_save(runs):
    return assemble(runs, runs[0].at, memory=Memory(runs, [run.name for run in runs]), save=True)


def fill(count, ledger):
    runs, noise = fleet(count), random.Random(1)
    for day in range(GATE_DAYS):
        assemble_and_save(on_day(runs, ledger, day))
    whole = disk.read(ledger)
    figures = whole["today"]["figures"]
    for day in range(GATE_DAYS, DAYS):

        def change(state, at=START + day * DAY):
            state["machines"] = whole["machines"] if at == START + (DAYS - 1) * DAY else {}  # skipped for speed
            for key, own in figures.items():
                state["today"]["figures"][key] = {name: round(v * noise.gauss(1, 0.01), 1) for name, v in own.items()}
                if noise.random() < 0.02:
                    state["today"]["changes"][key] = [[at, "reboot", "It rebooted."]]

        disk.update(ledger, START + day * DAY, change)
    return sum(path.stat().st_size for path in Path(ledger).rglob("*.gz")) / 2**20


def gate(count, ledger):
    """The controller's work at the level standard: a step checks the ledger, three read it, and one writes."""
    with tempfile.TemporaryDirectory() as scratch:
        if Path(ledger).exists():
            shutil.copytree(ledger, f"{scratch}/ledger")
        runs = on_day(fleet(count), f"{scratch}/ledger", DAYS)
        runs[0].settings["__inventory"] = inventory_of(ledger)
        names, start = [run.name for run in runs], time.process_time()
        disk.check(f"{scratch}/ledger")
        suspects(fleet_of(runs, Memory(runs, names)))
        runs = list(map(replace, runs))
        assemble(runs, runs[0].at, memory=Memory(runs, names))
        report = assemble_and_save(list(map(replace, runs)))
        folder.write(report, f"{scratch}/report")
        summary.render(report, summary.headline(report), "report.html")
        return time.process_time() - start


def status(count, ledger):
    with tempfile.TemporaryDirectory() as scratch:
        start, now = time.process_time(), START + DAYS * DAY
        made = view.build(ledger, {}, now - 7 * DAY, now)
        output.write(made, scratch)
        assert (len(made["nodes"]), made["problems"]) == (count, [])
        return time.process_time() - start


def one_node(count, ledger, rounds):
    """The medians of Ansible's own start and of `status -l`, timed in turns."""
    names = [f"node{number:04}" for number in range(count)]
    Path(inventory_of(ledger)).write_text("\n".join(["[gpu_nodes]", *names, ""]))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "start.yml").write_text("[{hosts: gpu_nodes, gather_facts: false, tasks: [debug: {}]}]")
        given = json.dumps({"validate_history_dir": ledger, "rocm_report_dir": scratch})

        def seconds(book, env, expected):
            start = time.monotonic()
            options = ("-i", inventory_of(ledger), "-l", "node0001", "-c", "local", "-e", given)
            done = ansible("ansible-playbook", book, *options, env=env)
            assert not done.returncode and expected in done.stdout, done.stdout
            return time.monotonic() - start

        bare = f"{scratch}/start.yml", {"ANSIBLE_CALLBACKS_ENABLED": "default"}, "Hello world"
        ours = "playbooks/status.yml", BRIEF, "pcie.link"
        pairs = [(seconds(*bare), seconds(*ours)) for _round in range(rounds)]
    return map(statistics.median, zip(*pairs))


def in_new_process(step, count, ledger):
    return json.loads(
        subprocess.check_output([sys.executable, "-m", "tests.benchmarks.ledger", "--only", step, str(count), ledger])
    )


def ratio(first, second, around, rounds):
    """Both median times, and the peak memory of ``second``. ``first`` runs ``around`` times before it and after it."""
    lows, highs = [], []
    for _round in range(rounds):
        times = [in_new_process(*first)[0] for _time in range(around)]
        highs.append(in_new_process(*second))
        lows.append(statistics.mean([*times, *(in_new_process(*first)[0] for _time in range(around))]))
    return statistics.median(lows), statistics.median(took for took, _peak in highs), max(peak for _took, peak in highs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs=2, default=[100, 1000])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", nargs=3, metavar=("STEP", "COUNT", "LEDGER"), help="time fill, gate or status once")
    options = parser.parse_args()
    (few, many), rounds = options.counts, options.rounds
    if options.only:
        step, count, ledger = options.only
        result = {"fill": fill, "gate": gate, "status": status}[step](int(count), ledger)
        print(json.dumps([result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        of_few, of_many = f"{scratch}/few", f"{scratch}/many"
        in_new_process("fill", few, of_few)
        print(f"A year of {many} nodes: {in_new_process('fill', many, of_many)[0]:.0f} MiB")
        empty, full, _peak = ratio(("gate", many, f"{scratch}/none"), ("gate", many, of_many), 1, rounds)
        print(f"The gate: {empty:.1f} s with an empty ledger, {full:.1f} s with a year: {full / empty:.2f} times")
        small, large, peak = ratio(("status", few, of_few), ("status", many, of_many), 3, rounds)
        print(f"status: {small:.1f} s for {few}, {large:.1f} s for {many}: {large / small:.1f} times, {peak:.0f} MiB")
        start, one = one_node(many, of_many, rounds)
        print(f"status -l: {one:.2f} s for one of {many}, and Ansible starts in {start:.2f} s: {one / start:.2f} times")
    return int(
        full / empty > MAX_GATE_RATIO
        or large / small > MAX_STATUS_RATIO
        or peak > MAX_MIB
        or one / start > MAX_ONE_NODE_RATIO
    )


if __name__ == "__main__":
    sys.exit(main())
