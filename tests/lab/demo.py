"""`make demo`: bring up three throwaway hosts with the real site.yml."""

import json
import os
import sys
import time
from pathlib import Path

from . import SETTINGS, Lab, command

HOSTS = ("node01", "node02", "node03")
NOTICE = """\
SSH, sudo, apt, Podman and the registry are real. The GPUs are simulated files, so the level is `quick`: no load.
These hosts can lock 8 MiB of memory, so the inventory expects that much; a real node should have no limit.
"""


def say(text):
    print(f"==> {text}", flush=True)


def work():
    started = time.monotonic()
    say(f"Starting {', '.join(HOSTS)}: Debian 12, each with 8 simulated MI355X GPUs")
    with Lab() as lab:
        try:
            for name in HOSTS:
                lab.add(name)
            say("Pushing an image to the lab's registry")
            lab.registry.push("lab/debian:12")
            # The inventory, and so the image lock, lie in the lab's folder, as does the ledger.
            settings = {**SETTINGS, "rocm_images": [f"{lab.registry.address}/lab/debian:12"]}
            inventory = lab.inventory(lab.folder / "cluster", **settings)
            say(f"Wrote the inventory\n\n{inventory.read_text()}\n{NOTICE}")
            say(f"ansible-playbook site.yml -i {inventory}")
            # Given again as extra variables, since a group_vars folder of the user's would outrank the inventory.
            settings.update(ansible_user="ops", container_images_lock=str(lab.folder / "images.lock.json"))
            settings.update(validate_history_dir=str(lab.folder / "ledger"))
            program = Path(sys.executable).with_name("ansible-playbook")
            env = {name: value for name, value in os.environ.items() if name != "ANSIBLE_CONFIG"}
            status = command.run([program, "site.yml", "-i", inventory, "-e", json.dumps(settings)], env)
        finally:
            say("Removing the hosts")
    say(f"{'Failed' if status else 'Done'} after {time.monotonic() - started:.0f} s")
    return status


if __name__ == "__main__":
    command.main(work)
