"""The real coordinator and the real checks, with simulated agents on a simulated fabric."""

import asyncio
import random

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import request, wire
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric.coordinator import Coordinator
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fabric.results import result
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fabric.views import views

GPU = "0000:05:00.0"


def arguments(**given):
    return ArgumentSpecValidator(request.ARGUMENTS).validate({"step": "join", **given}).validated_parameters


class Agents(wire.Peers):
    """``rails`` has a Fabric for each port. The all-reduce is as good as the worst of them."""

    def __init__(self, members, rails, under_load):
        super().__init__(None, members, members[0]["name"])
        self.rails, self.under_load, self.trials, self.rng = rails, under_load, {}, random.Random(0)

    async def connect(self):
        pass

    async def keep_alive(self, _seconds):
        pass

    async def ask(self, name, message, _seconds):
        if message["do"] == "ready":
            return {"kind": "8 x MI355X", "ranks": 1, "size": 1 << 30, "on_cpu": False, "store": 1}
        if message["do"] == "perftest":
            found = self.rails[message["rail"]["device"]].outcome([name, message["peer"]["name"]], self.rng)
            return {"trouble": found.detail} if found.trouble else {"gbit_s": 4 * found.rate}
        return await self._reduce(name, message["order"]) if message["do"] == "reduce" else {}

    async def _reduce(self, name, order):
        names = self.trials.setdefault(order["trial"], [])
        names.append(name)
        await asyncio.sleep(0)  # until all have been asked
        found = [fabric.outcome(names, self.rng) for fabric in self.rails.values()]
        if any(each.trouble == "broken" for each in found):
            return {"trouble": "no answer"}
        value = {"gb_s": 4 * min(each.rate or 0 for each in found), "wrong": sum(bool(each.trouble) for each in found)}
        loaded = {"products": {GPU: True}, **self.under_load.get(name, {})} if order["load_s"] else {}
        return {"values": [value], **loaded}


def _start(name, rails, perftest):
    place = {"port": f"swp{name.partition('-')[2]}", "uplinks": [{"port": "swp49"}, {"port": "swp50"}]}
    switches = {
        f"{device}:1": [{"id": fabric.leaf_of[name], "name": fabric.leaf_of[name].title(), **place}]
        for device, fabric in rails.items()
    }
    switches["tcp"] = next(iter(switches.values()))
    member = {
        "name": name, "address": "192.0.2.1", "stages": ["collective", *["rails"] * perftest], "shared_paths": [],
        "gpus": 0, "perftest": perftest, "workstation": False, "rendezvous_port": 29500,
        "rails": [{"device": each, "port": 1, "active": True, "rate_gbit_s": 400, "link_layer": ""} for each in rails],
        "switches": {way: [each["id"] for each in ends] for way, ends in switches.items()},
    }  # fmt: skip
    return {"member": member, "switches": switches}


def run(*fabrics, islands=None, perftest=False, under_load=None, **given):
    """Each host's result. ``islands`` are the lists of nodes that can connect to each other."""
    rails, own = {f"mlx5_{number}": fabric for number, fabric in enumerate(fabrics)}, arguments(**given)
    islands = islands or [list(fabrics[0].leaf_of)]
    started, records = {name: _start(name, rails, perftest) for names in islands for name in names}, []
    for names in islands:
        members = [started[name]["member"] for name in names]
        coordinator = Coordinator(None, members, {**own, "me": members[0]})
        coordinator.peers = Agents(members, rails, under_load or {})
        records.append(asyncio.run(coordinator.run()))
    return {view.name: result(view) for view in views(dict.fromkeys(started, own), started, records, {})}
