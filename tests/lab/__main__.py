"""Start hosts, run a command or a shell beside them, and throw them away.

The command finds LAB_INVENTORY, LAB_SSH_CONFIG and LAB_IMAGE in its environment.
"""

import argparse
import os

from . import SETTINGS, Lab, command


def work():
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    parser.add_argument("--hosts", default="node01,node02,node03", help="NAME[:FAULT...], with commas between")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="default: your shell")
    options = parser.parse_args()
    with Lab() as lab:
        for host in options.hosts.split(","):
            name, *faults = host.split(":")
            lab.add(name, faults=faults)
        lab.registry.push("lab/debian:12")
        found = {
            "LAB_INVENTORY": str(lab.inventory(lab.folder / "cluster", **SETTINGS)),
            "LAB_SSH_CONFIG": str(lab.ssh_config),
            "LAB_IMAGE": f"{lab.registry.address}/lab/debian:12",
        }
        if not options.command:
            print(f"Try these, and `exit` to end the lab:\n  ssh -F $LAB_SSH_CONFIG {next(iter(lab.hosts))}")
            print("  ansible-playbook site.yml -i $LAB_INVENTORY", flush=True)
        return command.run(options.command or [os.environ.get("SHELL", "bash")], {**os.environ, **found})


command.main(work)
