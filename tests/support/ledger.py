"""Runs of the gate on simulated nodes, in this process, with a ledger and a clock of their own."""

import copy
import functools
import json
import tempfile
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import REPLACE, fail, ok
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import amend, disk
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.identity import Index
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.memory import Memory
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.assemble import assemble

from tests.sim import write_node

from . import fleet
from .nodes import check

HOUR, DAY = 3600, 86400
START = 1798761600  # 2027-01-01
LAST = "0000:f5:00.0"  # where the simulator puts a fault
UNREACHED = {"node": {"unreachable": True, "msg": "Connection timed out"}}


@functools.cache
def _checked(profile, faults, expected_gpus):
    with tempfile.TemporaryDirectory() as folder:
        return json.dumps(check(write_node(Path(folder), profile, faults), expect={"gpus": expected_gpus}))


def node(machine, *faults, boot=1, profile="mi355x", expected_gpus=None, **host):
    """A host's stages at the level quick. ``machine`` goes into its serial numbers, and ``host`` into its facts."""
    result = json.loads(_checked(profile, faults, expected_gpus))
    result["facts"]["host"].update({"boot_id": f"{machine} {boot}", "system_id": machine, **host})
    for gpu in result["facts"]["gpus"]:
        gpu["serial"] = gpu["serial"] and f"{machine}-{gpu['bdf'][5:7]}-37"
    return {"node": result}


def loaded(stages, wrong=False, tflops=1500, digest="5eed"):
    """Add the kernels' results, as at the level standard, to a host's stages. The arguments set the last GPU's."""
    bdfs = [gpu["bdf"] for gpu in stages["node"]["facts"]["gpus"]]
    same = {"name": "MI355X", "arch": "gfx950", "partitions": 1, "copy_gb_s": 6000}
    gpus = {bdf: {**same, "bf16_tflops": 1500, "dense_digest": "5eed"} for bdf in bdfs}
    gpus[bdfs[-1]].update(bf16_tflops=tflops, dense_digest=digest)
    judged = [fail(b, "A product is wrong.", fix=REPLACE) if wrong and b == bdfs[-1] else ok(b, "Exact.") for b in bdfs]
    findings = [{**finding, "check": "compute.exact"} for finding in judged]
    kernels = {
        "findings": findings + [{**ok(bdf, "The patterns held."), "check": "memory.pattern"} for bdf in bdfs],
        "measurements": {"gpus": gpus, "collective": {}, "backend": "native", "torch": None, "runtime": "7.2"},
        "ran_with": {"backend": "native"},
    }
    return {**stages, "kernels": kernels, "kernels_again": copy.deepcopy(kernels)}


class Gate:
    def __init__(self, folder):
        self.folder, self.now, self.names, self.moment = str(folder), START, {}, 0

    def settings(self, inventory="cluster", **variables):
        given = fleet.settings(validate_history_dir=self.folder, inventory_file=inventory, **variables)
        return {**given, "__started": self.now}

    def run(self, after=HOUR, inventory="cluster", variables=None, **hosts):
        """Run the gate and return the report. An inventory keeps every host that it has had, so fewer act as -l."""
        self.now += after
        self.names.setdefault(inventory, set()).update(hosts)
        settings = self.settings(inventory, **variables or {})
        self.moment += 1
        runs = [
            fleet.host_run(
                name, {**settings, "rocm_level": "standard" if "kernels" in own else "quick"}, own, self.moment
            )
            for name, own in hosts.items()
        ]
        return assemble(runs, self.now, fleet.start, Memory(runs, self.names[inventory]), save=True)

    def complaints(self, **arguments):
        """The checks that did not pass, with their status, on the run's only host."""
        (host,) = self.run(**arguments)["hosts"].values()
        return sorted({(each["check"], each["status"]) for each in host["findings"] if each["status"] != "pass"})

    def machine(self, name, inventory="cluster"):
        return Index(disk.read(self.folder)).named(name, inventory)

    def changes(self, name, inventory="cluster"):
        key, days = self.machine(name, inventory)["id"], disk.days(self.folder, disk.read(self.folder), print)
        return [text for day in days for _at, _kind, text in day["changes"].get(key, ())]

    def amend(self, name, action):
        hosts = {name: "cluster"}
        return disk.update(self.folder, self.now, lambda old: amend.apply(old, hosts, action, "A test.", self.now))[
            name
        ]


def week(folder):
    """n1 slows down, n2 loses lanes, n3 keeps failing, and all get a new kernel."""
    gate = Gate(folder)
    for day in range(1, 8):
        kernel = f"6.8.0-{60 if day < 4 else 62}"
        boot, faults = {2: (1, ["ras_uncorrectable"]), 6: (2, ["ras_uncorrectable"]), 7: (3, [])}.get(
            day, (min(day, 2), [])
        )
        gate.run(
            after=DAY,
            n1=loaded(node("a", kernel=kernel), tflops=1520 - 20 * day),
            n2=loaded(node("b", *["link_x8"] * (day >= 5), kernel=kernel)),
            n3=loaded(node("c", *faults, boot=boot, kernel=kernel)),
            n4=loaded(node("d", kernel=kernel)),
        )
    return gate
