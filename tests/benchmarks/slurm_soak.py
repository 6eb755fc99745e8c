"""A Slurm cluster in daily use, on lab hosts: does our work disturb any job, and is each fault caught in time?

Read "Benchmarks" in docs/development.md before you run it.
"""

import argparse
import sys

from tests.support.soak import CHECKS, PERIOD_S, soak

MAX_WAIT_S = 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=4)
    parser.add_argument("--jobs", type=int, default=200, help="the minimum; more are submitted until the end")
    parser.add_argument("--faults", nargs="+", choices=CHECKS, default=list(CHECKS))
    options = parser.parse_args()
    found = soak(options.nodes, options.jobs, options.faults)
    for fault in found.faults:
        print(f"{fault.kind} on {fault.node}: drained after {fault.drained - fault.planted:.1f} s")
    for violation in found.violations:
        print(f"WRONG: {violation}")
    print(
        f"{found.jobs} jobs, {found.idle_tests} idle tests, {len(found.violations)} things wrong. "
        f"The longest wait for an idle test was {found.longest_wait_s:.0f} s, "
        f"and for a drain {found.longest_drain_s / PERIOD_S:.2f} periods"
    )
    return int(bool(found.violations) or found.longest_wait_s > MAX_WAIT_S or found.longest_drain_s > PERIOD_S)


if __name__ == "__main__":
    sys.exit(main())
