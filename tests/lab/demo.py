"""`make demo`: bring three hosts up, break one compute unit, and show that a reboot does not clear the fault."""

import os
import shlex
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..support import rocm_stand_in
from ..support.reboots import stand_in_for_reboot
from . import SETTINGS, Lab, LabError, command, system, tree
from .system import CHECKOUT

HOSTS = ("node01", "node02", "node03")
FAULT = {"do": "wrong", "in": "exact", "on": "0000:65:00.0", "unit": 5}
# The lab has no rocminfo or rccl-tests, and moves no data over RDMA.
SKIPPED = ["rocm.runtime", "rccl.*", "rdma.bandwidth", "rdma.gpu_direct"]
NOTICE = """\
The GPUs are simulated: a stand-in for ROCm runs the real test kernels on the CPU, and its speeds are made up.
Ansible, SSH, sudo, apt and Podman are real. The hosts are throwaway Debian 12 systems, each with 8 "MI355X".\
"""


def say(text):
    print(f"\n==> {text}", flush=True)


def build():
    """Build the hosts' Debian tree and their ROCm at the same time, unless they are cached. Return ROCm's folder."""
    system.install_packages({**system.NEEDS, "g++": "g++"})  # first, since two apt runs cannot overlap
    with ThreadPoolExecutor(1) as pool:
        rocm = pool.submit(rocm_stand_in.prefix)
        tree.ensure()
        return rocm.result()


class Operator:
    """Follows the README, but in the lab's folder, away from the user's inventory, settings and ledger."""

    def __init__(self, lab):
        self.folder = lab.folder / "gpus"
        self.folder.mkdir()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env["ANSIBLE_COLLECTIONS_PATH"] = str(self.folder / "installed")
        shutil.copy(CHECKOUT / "examples/ansible.cfg", self.folder)
        settings = {**SETTINGS, "rocm_level": "standard", "validate_skip": SKIPPED}
        lab.inventory(self.folder / "cluster", **settings, validate_history_dir=lab.folder / "ledger")
        install = ["ansible-galaxy", "collection", "install", "--offline", CHECKOUT]
        if command.run(install, self.env, self.folder, quiet=True):
            raise LabError("The collection could not be installed; see above.")

    def run(self, line, unfit=None):
        """Show a command and run it. It must find exactly the nodes in ``unfit`` unfit, or else succeed."""
        print(f"$ {line}", flush=True)
        status = command.run(shlex.split(line), self.env, self.folder)
        self._keep_reports()
        listed = self.folder / "reports/latest/unfit.txt"
        if bool(status) != bool(unfit) or (unfit and (not listed.exists() or listed.read_text().split() != unfit)):
            raise LabError("That is not the result that the demo expects; see above.")

    def _keep_reports(self):
        """The printed paths then work in the clone. Its own link `reports/latest` stays as it is."""
        for report in self.folder.glob("reports/2*"):
            shutil.copytree(report, CHECKOUT / "reports" / report.name, dirs_exist_ok=True)


def show(lab, rocm):
    _, node02, _ = (lab.add(name, mounts={rocm: "/opt/rocm"}) for name in HOSTS)
    stand_in_for_reboot(node02)
    operator = Operator(lab)
    print(f"The working folder is {operator.folder}")

    say("1. Bring three fresh hosts up, and test every GPU.")
    operator.run("ansible-playbook gpuops.rocm.site -i cluster")

    say("2. One compute unit of one GPU in node02 now computes wrongly, and logs no error. Check before a job.")
    node02.write(rocm_stand_in.SETTINGS_FILE, rocm_stand_in.settings(FAULT))
    operator.run("ansible-playbook gpuops.rocm.validate -i cluster", unfit=["node02"])

    say("3. Someone reboots node02 (simulated), and runs a quick check, which cannot see the fault. It stays unfit.")
    node02.run("/usr/local/bin/shutdown -r now")
    operator.run("ansible-playbook gpuops.rocm.validate -i cluster -e rocm_level=quick", unfit=["node02"])

    say("4. Ask why it is out. This contacts no node.")
    operator.run("ansible-playbook gpuops.rocm.status -i cluster -l node02")


def work():
    started = time.monotonic()
    print(NOTICE, flush=True)
    rocm = build()
    with Lab() as lab:
        try:
            show(lab, rocm)
        finally:
            say("Removing the hosts")
    print(f"Done after {time.monotonic() - started:.0f} s. The reports stay in reports/.")
    return 0


if __name__ == "__main__":
    command.main(work)
