"""Time the gate and a rerun of site.yml against `ansible all -m ping` on lab hosts. It needs what `make test` needs.

Connections are open before each timing. That makes ping as cheap as it gets, and so the ratios as high as they get.

Read "Benchmarks" in docs/development.md before you run it.
"""

import argparse
import statistics
import sys
import time

from tests.lab import PODMAN, SETTINGS, Lab
from tests.support.ansible import ansible

STEPS = (1, 2, 4, 8, 16, 32, 64, 128)
MAX_PING_RATIO, MAX_GROWTH, MAX_SITE_PING_RATIO = 2, 1.2, 8
PING = ("ansible", "all", "-m", "ping", "-i")


def timed(*command):
    start = time.perf_counter()
    done = ansible(*command, timeout=1800)
    assert done.returncode == 0, done.stdout[-4000:]
    return time.perf_counter() - start, done.stdout


def against_ping(inventory, rounds, *playbook):
    """The median times of ping and of the playbook, which take turns, and all of the playbook's output."""
    pings, runs = [], []
    for _ in range(rounds):
        timed(*PING, inventory)
        pings.append(timed(*PING, inventory)[0])
        runs.append(timed("ansible-playbook", *playbook, "-i", inventory))
    times, outputs = zip(*runs, strict=True)
    return statistics.median(pings), statistics.median(times), "".join(outputs)


def unchanged_against_ping(inventory, rounds, playbook):
    ping, took, output = against_ping(inventory, rounds, playbook)
    assert output.count(" changed=0 ") == output.count(" changed=") > 0, output[-4000:]
    return ping, took


def grow(lab, count, **options):
    """Add hosts until the lab has ``count``. Each step is pinged, so that a machine that is too small fails early."""
    for step in (step for step in STEPS if len(lab.hosts) < step <= count):
        for number in range(len(lab.hosts) + 1, step + 1):
            lab.add(f"node{number:03}", node=lab.hosts["node001"].node if lab.hosts else None, **options)
        if step < count:
            timed(*PING, lab.inventory(lab.folder / "cluster"))


def bring_up(lab, count, mounts=None, **variables):
    """Run site.yml on ``count`` hosts, with Podman and one image. Returns their inventory."""
    lab.registry.push("lab/debian:12")
    grow(lab, count, packages=PODMAN, mounts=mounts)
    own = {"rocm_images": [f"{lab.registry.address}/lab/debian:12"], "rocm_report_dir": lab.folder / "report"}
    inventory = lab.inventory(lab.folder / "cluster", **SETTINGS, **own, **variables)
    timed("ansible-playbook", "site.yml", "-i", inventory)
    return inventory


def gate(counts, rounds):
    settings = {**SETTINGS, "rocm_container_engine": "", "rocm_expect": {"gpus": 8, "memlock": "64KiB"}}
    settings["validate_severity"] = {"gpu.access": "warn"}  # these hosts have had no bring-up
    per_host = {}
    with Lab() as lab:
        for count in sorted(counts):
            grow(lab, count)
            inventory = lab.inventory(lab.folder / "cluster", **settings, rocm_report_dir=lab.folder / "report")
            ping, validate = unchanged_against_ping(inventory, rounds, "playbooks/validate.yml")
            per_host[count] = validate / count
            print(
                f"{count} hosts: ping {ping:.1f} s, validate {validate:.1f} s, {validate / ping:.2f} times", flush=True
            )
    growth = per_host[max(counts)] / per_host[min(counts)]
    print(f"Per host, {max(counts)} hosts take {growth:.2f} times what {min(counts)} do")
    return validate / ping <= MAX_PING_RATIO and growth <= MAX_GROWTH


def rerun(count, rounds):
    with Lab() as lab:
        ping, site = unchanged_against_ping(bring_up(lab, count), rounds, "site.yml")
    print(f"{count} hosts: ping {ping:.1f} s, site.yml again {site:.1f} s, {site / ping:.1f} times")
    return site / ping <= MAX_SITE_PING_RATIO


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["validate", "site"])
    parser.add_argument("--few", type=int, choices=STEPS, default=16, help="hosts for site; validate's smaller count")
    parser.add_argument("--hosts", type=int, choices=STEPS, default=128, help="the larger count for validate")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    met = [gate({options.few, options.hosts}, options.rounds)] if options.only != "site" else []
    met += [rerun(options.few, options.rounds)] if options.only != "validate" else []
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
