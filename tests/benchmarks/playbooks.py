"""Time every playbook against `ansible all -m ping`, on a growing number of lab hosts.

site.yml has brought the hosts up before anything is timed. The playbooks that would load a model or hold the GPUs for
long run with --check, since that work would otherwise swamp the time of our own.

Read "Benchmarks" in docs/development.md before you run it.
"""

import argparse
import sys

from tests.lab import TEST_PYTHON, Lab
from tests.support import primus, serving
from tests.support.reboots import stand_in_for_reboot
from tests.support.serving.hub import Hub
from tests.support.training import SCRIPT

from .scale import STEPS, against_ping, bring_up

# The options of each playbook. diagnose reads what support_bundle has fetched. serve is last, since its stand-in for
# systemd would change the work of the others.
PLAYBOOKS = {
    "site": "",
    "node": "",
    "cluster": "",
    "validate": "",
    "status": "",
    "support_bundle": "",
    "diagnose": "-e diagnose_paths={folder}/bundles",
    "repair": "",
    "upgrade": "",
    "reboot": "",
    "ledger": "-l node001 -e ledger_action=clear -e ledger_reason=benchmark",
    "slurm": "--check",
    "accept": "--check",
    "pytorch": "--check",
    "primus": "--check",
    "train": "--check",
    "serve": "--check",
}
STAND_INS = {"reboot": stand_in_for_reboot, "serve": serving.run_services}


def settings(lab, hub):
    """What the playbooks need beyond site.yml's variables. Every address is a stand-in's."""
    lab.share(hub.server_port)
    hub.add("lab/parrot", serving.parrot())
    image = f"{lab.registry.address}/lab/debian:12"
    return {
        **SCRIPT,
        **dict.fromkeys(("pytorch_image", "vllm_image", "primus_image"), image),
        "support_bundle_dir": lab.folder / "bundles",
        "vllm_model": "lab/parrot",
        "vllm_hub_url": hub.url,
        "primus_repository": primus.REPOSITORY,
        "container_images_keep_free": "100MiB",
    }


def measure(count, names, rounds):
    """Each playbook's time, as a multiple of ping's and in seconds."""
    cells = {}
    with Lab() as lab, Hub() as hub:
        inventory = bring_up(lab, count, TEST_PYTHON, **settings(lab, hub))
        for name in names:
            for host in lab.hosts.values() if name in STAND_INS else ():
                STAND_INS[name](host)
            options = PLAYBOOKS[name].format(folder=lab.folder).split()
            ping, took, _output = against_ping(inventory, rounds, f"playbooks/{name}.yml", *options)
            cells[name] = f"{took / ping:.1f} ({took:.1f} s)"
            print(f"{count} hosts: ping {ping:.1f} s, {name} {took:.1f} s", flush=True)
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", choices=STEPS, default=[1, 8, 32])
    parser.add_argument("--only", nargs="+", choices=PLAYBOOKS, default=list(PLAYBOOKS))
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    counts = sorted(set(options.counts))
    names = [name for name in PLAYBOOKS if name in options.only]
    columns = [measure(count, names, options.rounds) for count in counts]
    print(f"\n| Playbook | {' | '.join(f'Hosts: {count}' for count in counts)} |\n|{' --- |' * (len(counts) + 1)}")
    for name in names:
        row = [column[name] for column in columns]
        print(f"| `{name}{' --check' if PLAYBOOKS[name] == '--check' else ''}` | {' | '.join(row)} |")


if __name__ == "__main__":
    sys.exit(main())
