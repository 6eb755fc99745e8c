"""Time the fleet checks and all reports for 410 and for 4,096 recorded nodes, each count in its own process.

A node is what node_check gives for a simulated MI355X tree, and a full set of figures from the kernels. One in 50 is
unreachable, has a narrow link, an old driver, or a slow GPU.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import folder, summary
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.assemble import assemble

from tests.sim import write_node
from tests.support import fleet, reports

MAX_RATIO, MAX_MIB = 12, 2048
# A shared machine's speed varies by more than the target's margin, so the short run is timed several times.
SHORT_ON_EACH_SIDE = 3
FAULTS = {1: ["link_x8"], 2: ["driver_inbox"]}
UNREACHABLE, SLOW = 3, 4


def kernels(number, gpus):
    made = reports.kernels(number)
    own = {"name": "MI355X", "arch": "gfx950", "partitions": 1, "dense_digest": "5eed"}
    figures = {gpu["bdf"]: {**each, **own} for gpu, each in zip(gpus, made["gpus"].values())}
    if number % 50 == SLOW:
        figures[gpus[0]["bdf"]]["bf16_tflops"] /= 2
    bdfs = dict(zip(reports.BDFS, figures))
    peers = [{**peer, "from": bdfs[peer["from"]], "to": bdfs[peer["to"]]} for peer in made["peers"]]
    measurements = {"gpus": figures, "peers": peers, "collective": {**made["collective"], "gpus": list(figures)}}
    checks = ("compute.exact", "compute.speed", "memory.pattern", "memory.bandwidth", "link.host", "link.peer")
    findings = [
        reports.finding(check, reports.ok(bdf, "It is as it should be.")) for check in checks for bdf in figures
    ]
    return {"findings": findings, "measurements": {**measurements, "backend": "rocm", "torch": "2.9", "burn_in": {}}}


def recorded(count, scratch):
    kinds = {0: [], **FAULTS}
    texts = {
        kind: json.dumps(inspect({"root": str(write_node(scratch / str(kind), faults=kinds[kind]))})) for kind in kinds
    }
    settings = fleet.settings(rocm_level="standard", validate_skip="host.disk,gpu.access,rdma.memlock")
    for number in range(count):
        stages = {"node": {"unreachable": True, "msg": "Connection timed out"}}
        if number % 50 != UNREACHABLE:
            node = {**json.loads(texts.get(number % 50, texts[0])), "clock_offset_s": [-0.4, 0.3]}
            stages = {"node": node, "kernels": json.loads(json.dumps(kernels(number, node["facts"]["gpus"])))}
            if number % 50 == SLOW:
                stages["kernels_again"] = stages["kernels"]
        yield fleet.host_run(f"node{number:04}", settings, stages)


def measure(count):
    with tempfile.TemporaryDirectory() as name:
        runs = list(recorded(count, Path(name)))
        start = time.process_time()
        report = assemble(runs, time.time())
        written = folder.write(report, f"{name}/report")
        summary.render(report, summary.headline(report), "report.html")
        took = time.process_time() - start
        unfit = (written / "unfit.txt").read_text().split()
    assert unfit == [f"node{number:04}" for number in range(count) if number % 50 in (1, UNREACHABLE, SLOW)], unfit
    return took, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def one_round(few, many):
    """Time and memory for each count. The small one is timed before and after the large one."""
    command, short = [sys.executable, "-m", "tests.benchmarks.fleet", "--only"], [few] * SHORT_ON_EACH_SIDE
    results = [json.loads(subprocess.check_output([*command, str(n)])) for n in (*short, many, *short)]
    large = results.pop(SHORT_ON_EACH_SIDE)
    return [statistics.mean(took for took, _peak in results), max(peak for _took, peak in results)], large


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs=2, default=[410, 4096])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", type=int, help="time this count once")
    options = parser.parse_args()
    if options.only:
        print(json.dumps(measure(options.only)))
        return 0
    rounds = [one_round(*options.counts) for _ in range(options.rounds)]
    (few, _), (many, memory) = results = [sorted(each)[options.rounds // 2] for each in zip(*rounds)]
    for count, (took, peak) in zip(options.counts, results):
        print(f"{count} nodes: {took:.1f} s of processor time, {peak:.0f} MiB at most")
    print(f"{many / few:.1f} times as long")
    return int(many / few > MAX_RATIO or memory > MAX_MIB)


if __name__ == "__main__":
    sys.exit(main())
