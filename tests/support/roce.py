"""Simulated RoCE nodes whose adapters answer, in this process."""

import json
import os
import sys
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._base import process
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.qos import login, site
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.qos.converge import Classes
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import environment
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.reader import Reader
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

from tests.sim import write_node
from tests.sim.model import PROFILES

from . import nicctl_stand_in
from .dcb_driver import DSCP, Interface, Kernel
from .nodes import check

SITE = {"dscp": 26, "priority": 3, "cnp_dscp": 48, "cnp_priority": 6}
LOSSLESS = {
    "marks": [{24: 3, 46: 6}.get(mark, 0) for mark in range(64)],
    "pfc": [3],
    "rows": {"0": [1, 0], "3": [99, 0], "6": [0, 10]},
    "dcqcn": {"ai-rate": 5, "cnp-dscp": 46},
}
STANDARD = {(DSCP, mark // 8, mark) for mark in range(64)}


def new_cards(**settings):
    """As on a real card, nicctl gives the address of a bridge above the adapter."""
    ports = PROFILES["mi355x_ionic"]().ports
    return [{**nicctl_stand_in.new_card(port.pci.parent.bdf, port.name), **settings} for port in ports]


class RoceNode:
    """``ports`` limits the fabric to that many ports. Fewer are faster, since each command is a process."""

    def __init__(self, folder, monkeypatch, profile, faults=(), ports=8, **settings):
        self.root, self.bin, self.login = write_node(folder / "node", profile, faults), folder / "bin", {"ens1"}
        self.bin.mkdir()
        own = PROFILES[profile]().ports
        if ports < 8:
            self.write("etc/rccl.conf", f"NCCL_IB_HCA=={','.join(port.name for port in own[:ports])}")
        self.kernel = Kernel()
        if "ionic" in profile:
            source = Path(nicctl_stand_in.__file__).read_text().partition("\n")[2]
            self.install("nicctl", f"#!{sys.executable} -IS\n{source}")
            self.cards = new_cards(**settings)
        else:
            for port in own:
                self.kernel[port.interface] = Interface(port.pci.driver, **settings)
                self.kernel[port.interface].apps = set(settings.get("apps", ()))
        nicctl = self.bin / "nicctl"
        monkeypatch.setenv("PATH", f"{self.bin}:{os.environ['PATH']}")
        monkeypatch.setattr(Reader, "qos", lambda _self, name: self.kernel.read(name))
        monkeypatch.setattr(Reader, "admin_program", lambda _self, _name: str(nicctl) if nicctl.exists() else "")
        monkeypatch.setattr(Reader, "command", lambda _self, argv: list(process.run(json.loads(argv), 20)))
        monkeypatch.setattr(login, "interfaces", lambda _root: self.login)

    @property
    def cards(self):
        return json.loads((self.bin / "nicctl.json").read_text())

    @cards.setter
    def cards(self, cards):
        (self.bin / "nicctl.json").write_text(json.dumps(cards))

    def alter(self, number, **settings):
        self.cards = [{**card, **settings} if at == number else card for at, card in enumerate(self.cards)]

    def install(self, name, text):
        (self.bin / name).write_text(text)
        (self.bin / name).chmod(0o755)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def findings(self, **expect):
        return check(self.root, checks=["rdma.qos"], expect=expect)["findings"]

    def statuses(self, **expect):
        return [finding["status"] for finding in self.findings(**expect)]

    def role(self, qos=None, check_mode=False, env=None):
        """Do the role's work. Returns the RoCE variables that it writes, and its changes."""
        changes = Changes(check_mode)
        set_class = qos and (lambda ports: Classes(changes, self.root).set(ports, site.read(qos, "qos")))
        found = environment.converge(changes, str(self.root), env or {}, [], None, set_class=set_class)["variables"]
        others = (*environment.SOCKETS, environment.HCA, environment.GID)
        return {name: value for name, value in found.items() if name not in others}, changes

    def take_back(self):
        Classes(changes := Changes(False), self.root).undo()
        return changes
