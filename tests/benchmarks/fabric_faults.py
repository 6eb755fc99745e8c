"""How often each of six faults among 8 lab hosts, with 3 forks, is blamed on the right hosts and on no other."""

import argparse
import random
import statistics
import sys
import time

from tests.lab import Lab
from tests.support import fabric
from tests.support.fabric_faults import FAULTS, mistakes

NAMED = {fault.__name__: fault for fault in FAULTS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--hosts", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1, help="chooses the hosts that get the fault")
    parser.add_argument("--faults", nargs="+", choices=NAMED, default=list(NAMED))
    options = parser.parse_args()
    rng, runs = random.Random(options.seed), {name: [] for name in options.faults}
    with Lab() as lab:
        hosts = fabric.add_hosts(lab, options.hosts)
        for turn in range(1, options.times + 1):
            for fault in map(NAMED.get, runs):
                began = time.monotonic()
                results, expected = fault(hosts, rng)
                wrong, seconds = mistakes(results, expected), time.monotonic() - began
                runs[fault.__name__].append((not wrong, seconds))
                affected = ", ".join(host for host, _check, _status in expected)
                print(f"{turn} {fault.__name__} ({affected}): {wrong or 'right'}, {seconds:.0f} s", flush=True)
    print("\n| Fault | Blamed correctly | Median time |\n| --- | --- | --- |")
    for name, outcomes in runs.items():
        right, seconds = zip(*outcomes)
        print(f"| {name.replace('_', ' ')} | {sum(right)} of {len(right)} | {statistics.median(seconds):.0f} s |")
    return not all(right for outcomes in runs.values() for right, _seconds in outcomes)


if __name__ == "__main__":
    sys.exit(main())
