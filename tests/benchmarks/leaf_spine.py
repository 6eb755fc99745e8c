"""How often validate names the right part for each of four faults of a leaf and spine fabric, and nothing else."""

import argparse
import random
import statistics
import sys
import time
from pathlib import Path

from tests.lab import Lab
from tests.support.leaf_spine import LeafSpine
from tests.support.leaf_spine_faults import FAULTS, mistakes

NAMED = {fault.__name__: fault for fault in FAULTS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--nodes", type=int, default=8, help="under three leaves, and at least two under each")
    parser.add_argument("--seed", type=int, default=1, help="chooses the parts that get the fault")
    parser.add_argument("--faults", nargs="+", choices=NAMED, default=list(NAMED))
    parser.add_argument("--reports", type=Path, help="a new folder, in which to keep each run's report")
    options = parser.parse_args()
    rng, runs = random.Random(options.seed), {name: [] for name in options.faults}
    with Lab() as lab:
        net, reports = LeafSpine(lab, options.nodes), (options.reports or lab.folder / "reports").resolve()
        reports.mkdir()
        for turn in range(1, options.times + 1):
            for name, outcomes in runs.items():
                with NAMED[name](net, rng) as expected:
                    began = time.monotonic()
                    hosts = net.validate(reports / f"{name}-{turn}")
                    seconds = time.monotonic() - began
                wrong = mistakes(hosts, expected)
                rounds = max(host["measurements"].get("fabric", {}).get("rounds", 0) for host in hosts.values())
                outcomes.append((not wrong, rounds, seconds))
                affected = ", ".join(complaint.node for complaint in expected)
                print(f"{turn} {name} ({affected}): {wrong or 'right'}, {rounds} rounds, {seconds:.0f} s", flush=True)
    print("\n| Fault | Named correctly | Most rounds | Median time |\n| --- | --- | --- | --- |")
    for name, outcomes in runs.items():
        right, rounds, seconds = zip(*outcomes)
        figures = f"{sum(right)} of {len(right)} | {max(rounds)} | {statistics.median(seconds):.0f} s"
        print(f"| {name.replace('_', ' ')} | {figures} |")
    return not all(right for outcomes in runs.values() for right, *_figures in outcomes)


if __name__ == "__main__":
    sys.exit(main())
