"""Parsers and report writers take time in proportion to their input: ten times as much in at most 12 times as long."""

import argparse
import sys
import time

from ansible_collections.gpuops.rocm.plugins.module_utils._node import metrics
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.kernel_log import scan
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import html, junit

from tests.support import reports
from tests.support.pasted import diagnose_text

TARGET = 12
ROUNDS = 3
GPU = "amdgpu 0000:05:00.0: amdgpu:"
HEALTHY = [f"{GPU} ring comp_1.0.0 uses VM inv eng 1 on hub 0", "mlx5_core 0000:9e:00.0 ens1np0: Link up"]
STORM = [f"{GPU} [gfxhub0] retry page fault (src_id:0 ring:0 vmid:3 pasid:32770)", f"{GPU} GPU reset begin!"]


def log(lines):
    return lambda count: "".join(f"[{n / 10:12.6f}] {lines[n % len(lines)]}\n" for n in range(count))


CASES = (
    ("kernel log, healthy", scan, log(HEALTHY), 50_000, "lines"),
    ("kernel log, every line a fault", scan, log(STORM), 5_000, "lines"),
    ("pasted text", diagnose_text, log(HEALTHY), 10_000, "lines"),
    ("report.html", html.render, reports.fleet, 410, "nodes"),
    ("junit.xml", junit.render, reports.fleet, 410, "nodes"),
    ("metrics.prom", metrics.render, reports.fleet, 410, "nodes"),
)


def seconds(function, argument, calls):
    start = time.process_time()
    for _ in range(calls):
        function(argument)
    return (time.process_time() - start) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--percent", type=int, default=100, help="input size, in percent of the usual")
    percent, ratios = parser.parse_args().percent, []
    for name, function, make, usual, unit in CASES:
        size = usual * percent // 100
        small, large = make(size), make(10 * size)
        # Ten small calls last as long as one large one, so both see the same noise from other work.
        rounds = [(seconds(function, small, 10), seconds(function, large, 1)) for _ in range(ROUNDS)]
        short, long = map(min, zip(*rounds))
        ratios.append(long / short)
        print(f"{name:32} {10 * size:>8,} {unit} {long:6.2f} s, {ratios[-1]:4.1f} times a tenth of them", flush=True)
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
