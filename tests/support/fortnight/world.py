"""Simulated machines with faults, and what the gate's tests would return for them."""

import copy
import functools
import itertools
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import by_hand, fail, ok
from ansible_collections.gpuops.rocm.plugins.module_utils._runner import result
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.request import new_test

from tests.sim import write_node
from tests.support import ledger
from tests.support.ledger import DAY, LAST
from tests.support.nodes import check

PROFILE = "mi355x_roce"
CHECKS = {
    "narrow": "pcie.link",
    "scratch": "site.scratch",
    "wrong": "compute.exact",
    "slow": "fleet.outlier",
    "rail": "rdma.bandwidth",
    "rvs": "accept.rvs",
    "errors": "gpu.ras",
    "hang": "kernel.log",
    "flap": "rdma.errors",
    "lost": "gpu.count",
}
IN_THE_GPU = {"wrong", "slow", "rvs"}  # these go where the GPU goes
SIMULATED = {"narrow": "link_x8", "errors": "ras_uncorrectable", "hang": "log_timeout", "flap": "carrier_flapping"}
RVS = new_test("rvs_level_4", "RVS", "vendor", {"model": "MI355X"})
_serials = itertools.count()


@dataclass
class Gpu:
    serial: str = field(default_factory=lambda: f"gpu-{next(_serials)}-37")
    sick: set = field(default_factory=set)


@dataclass
class Machine:
    """All of its faults lie in its last GPU, that GPU's slot, or one port."""

    id: str
    gpu: Gpu = field(default_factory=Gpu)
    boot: int = 0
    sick: set = field(default_factory=set)
    events: dict = field(default_factory=dict)  # by kind, in this boot: a number that grows, and when it last did

    def happen(self, kind, now):
        self.events[kind] = self.events.get(kind, (0, 0))[0] + 10, now

    def reboot(self):
        self.boot, self.events = self.boot + 1, {}

    def shows(self, now):
        """The kinds of fault that node_check would find now."""
        recent = {kind for kind, (_mark, at) in self.events.items() if now - at < DAY}
        found = recent | self.sick & {"narrow", "scratch", "lost"}
        return found - {"narrow", "errors", "hang"} if "lost" in found else found


@functools.cache
def _real(kind):
    """The finding that the real check gives."""
    with tempfile.TemporaryDirectory() as folder:
        history = check(write_node(Path(folder, "before"), PROFILE))["history"]
        found = check(write_node(Path(folder, "after"), PROFILE, [SIMULATED[kind]]), history=history)
    return next(each for each in found["findings"] if (each["check"], each["status"]) == (CHECKS[kind], "fail"))


def port():
    return _real("flap")["subject"]


def reading(machine, now):
    shows = machine.shows(now)
    answer = ledger.node(machine.id, *["gpu_off_bus"] * ("lost" in shows), boot=machine.boot, profile=PROFILE)["node"]
    answer["facts"]["host"]["virtual_machine"] = True  # so that no reboot is a fault by itself
    for gpu in answer["facts"]["gpus"]:
        gpu["serial"] = machine.gpu.serial if gpu["bdf"] == LAST else gpu["serial"]
    for kind in sorted(shows & set(SIMULATED)):
        finding = copy.deepcopy(_real(kind))
        if kind in machine.events:
            finding["event"]["mark"], finding["fault_age_s"] = machine.events[kind][0], now - machine.events[kind][1]
        answer["findings"].append(finding)
    scratch = fail(None, "Stale handle.", fix=by_hand("node", "Mount it.")) if "scratch" in shows else ok(None, "Fine.")
    answer["findings"].append({**scratch, "check": "site.scratch"})
    return answer


def kernels(machine, answer, hidden):
    """The kernels' results. With ``hidden``, a visibility variable hides the last GPU from them."""
    sick = set() if hidden or "lost" in machine.sick else machine.gpu.sick
    visible = [gpu for gpu in answer["facts"]["gpus"] if not hidden or gpu["bdf"] != LAST]
    found = ledger.loaded({"node": {"facts": {"gpus": visible}}}, "wrong" in sick, 500 if "slow" in sick else 1500)
    return {name: found[name] for name in ("kernels", "kernels_again")}


def rails(machine, peer):
    slow = fail(port(), "It reaches 40 of 400 Gb/s.", fix=by_hand("node", "Check its cable."))
    finding = slow if "rail" in machine.sick else ok(port(), "It reaches 390 Gb/s.")
    pairs = [{"peer": peer}]
    return {
        "findings": [{**finding, "check": "rdma.bandwidth"}],
        "measurements": {"pairs": pairs, "rails": {port(): pairs}},
    }


def rvs(machine, answer, moment):
    found = {"verdict": "pass", "summary": "It passes.", "findings": []}
    if "rvs" in machine.gpu.sick and "lost" not in machine.sick:
        finding = fail(LAST, "It misses its target.", fix=by_hand("node", "Send the log to the provider."))
        found = {"verdict": "fail", "findings": [{**finding, "check": "accept.rvs"}]}
    return result.of_test(RVS, found, answer["facts"], moment)
