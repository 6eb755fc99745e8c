"""Disturb a job on two lab hosts and a spare: is the right node blamed, does it resume, and how soon?

Read "Benchmarks" in docs/development.md before you run it. The two nodes take turns as victim.
"""

import argparse
import itertools
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tests.lab import Lab
from tests.support.disturbances import FAULTS, PATIENCE, await_step, disturbed, job, pid_of
from tests.support.training import add_node, play

STEPS, MAX_RATIO = 15, 2


def fresh(hosts, pool):
    """For an undisturbed job, the seconds from the command to the first step, and the last loss."""
    began, playing = time.time(), pool.submit(play, hosts, **job("fresh", STEPS))
    await_step(hosts[0], "fresh", 1)
    return time.time() - began, playing.result().passed().job["figures"]["last_loss"]


def trial(hosts, pool, name, kind, rank, loss):
    """Whether the blame and the resumed job were right, and the seconds from the disturbance to the first new step."""
    ledger = hosts[0].lab.folder / f"ledger-{name}"  # a shared ledger would exclude the last trial's victim
    victim, playing = hosts[rank], pool.submit(play, hosts, **job(name, STEPS), validate_history_dir=ledger)
    with disturbed(victim, kind, pid_of(await_step(victim, name, 1, 6), rank)) as began:
        await_step(hosts[2], name, 2)
        seconds, run = time.time() - began, playing.result().job
    first, last = run["attempts"]
    seen = first["fault"], list(first["blamed"]), last["first_step"] > 5, run["state"], run["figures"]["last_loss"]
    print(f"{kind} on {victim.name}: {seen}, {seconds:.1f} s", flush=True)
    return seen == (FAULTS[kind], [victim.name], True, "succeeded", loss), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--kinds", nargs="+", choices=FAULTS, default=list(FAULTS))
    options, missed = parser.parse_args(), False
    with Lab() as lab, ThreadPoolExecutor() as pool:
        new = (add_node(lab, f"node{number:02}") for number in itertools.count(1))
        hosts = list(itertools.islice(new, 3))
        start, loss = fresh(hosts, pool)
        print(f"fresh: {start:.1f} s to the first step, and a last loss of {loss}", flush=True)
        for kind in options.kinds:
            results = []
            for number in range(options.rounds):
                results.append(trial(hosts, pool, f"{kind}{number}", kind, number % 2, loss))
                if kind == "dead_node":
                    hosts[number % 2] = next(new)
            right = sum(is_right for is_right, _seconds in results)
            # A lost GPU ends its rank at once, so there is no timeout to subtract.
            ratios = [(seconds - PATIENCE * (kind != "lost_gpu")) / start for _is_right, seconds in results]
            print(
                f"{kind}: {right} of {options.rounds} right. Beyond the stated limit, the first new step took "
                f"{statistics.median(ratios):.2f} times a fresh start, at worst {max(ratios):.2f}"
            )
            missed |= right < options.rounds or (kind == "dead_node" and max(ratios) > MAX_RATIO)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
