"""The stages of one run, on the agent that the controller has chosen. This measures; the controller judges."""

import asyncio
import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from ..rccl.locate import COLLECTIVES
from . import cabling, cluster, leaves, pairing, rails, wire
from .pairing import Outcome, Search
from .together import Together, Trial, most_rounds
from .wire import Member, Message, Peers

GPU_SHARE, CPU_SHARE = 0.7, 0.2  # of the faster pairs' rate; a CPU's depends on whatever else runs on it
SLACK_S = 30  # extra time for an agent to report its own time-out
PARTNER_GRACE_S = 1


def _brief(message: str) -> str:
    """A short form of an error: no source location or advice from torch, but with RCCL's last line."""
    error, *warnings = re.split(r"(?=NCCL (?:WARN|ERROR))", re.sub(r"\[\S+:\d+\] ", "", message))
    parts = (error.partition(". ")[0], *warnings[-1:])
    return " ".join(textwrap.shorten(part, 160, placeholder=" ...") for part in parts)


class Coordinator:
    def __init__(self, caller: wire.Caller, members: Sequence[Member], settings: Mapping[str, Any]) -> None:
        self.peers, self.settings = Peers(caller, members, settings["me"]["name"]), settings
        self.record: Message = {"unable": {}, "groups": [], "rails": [], "shared": {}, "rendezvous": None}
        self._ready: dict[str, Message] = {}
        self._searches: list[tuple[Message, Search]] = []

    async def run(self) -> Message:
        """The record. What did not finish in time is missing from it."""
        await self.peers.connect()
        late = False
        heartbeat = asyncio.ensure_future(self.peers.keep_alive(self.settings["patience"] / 2))
        try:
            if len(self.peers.members) > 1:
                await asyncio.wait_for(self._stages(), self.settings["timeout"] + self.settings["load_seconds"])
        except asyncio.TimeoutError:
            late = True
        finally:
            heartbeat.cancel()
        for entry, search in self._searches:
            search.lost.update(self.peers.lost)
            entry["search"] = search.result()
        return {**self.record, "members": list(self.peers.members), "lost": self.peers.lost, "late": late}

    async def _stages(self) -> None:
        peers = self.peers
        kinds: dict[str, list[str]] = {}
        names = peers.alive(peers.members, "collective")
        self._ready = await peers.ask_all(names, {"do": "ready"}, self.settings["timeout"] / 3)
        for name, answer in self._ready.items():
            if "trouble" in answer:
                self.record["unable"][name] = answer["trouble"]
            else:
                kinds.setdefault(answer["kind"], []).append(name)
        await asyncio.gather(*(self._group(kind, nodes) for kind, nodes in kinds.items()))
        # A node that is already blamed would only cause false findings on its partners.
        blamed = {name for group in self.record["groups"] for name in group["left_out"]}
        rest = [name for name in peers.members if name not in blamed]
        self.record["rendezvous"] = await cluster.try_port(peers, peers.alive(rest, "rendezvous"))
        for path in dict.fromkeys(path for member in peers.members.values() for path in member["shared_paths"]):
            sharing = [
                name for name in peers.alive(peers.members, "shared") if path in peers.members[name]["shared_paths"]
            ]
            self.record["shared"][path] = await cluster.try_path(peers, sharing, path)
        await self._rails(peers.alive(peers.members, "rails"))
        for group in self.record["groups"]:
            await self._rccl_tests(group)
        await asyncio.gather(*map(self._load, self.record["groups"]))

    async def _search(self, entry: Message, search: Search, trial: Trial) -> Message:
        self._searches.append((entry, search))
        search.lost.update(self.peers.lost)
        for pairs in search.rounds():
            for pair, outcome in zip(pairs, await asyncio.gather(*map(trial, pairs))):
                search.record(pair, outcome)
            search.lost.update(self.peers.lost)
        return search.result()

    async def _group(self, kind: str, nodes: list[str]) -> None:
        """Test similar nodes in pairs, and then all that passed together."""
        settings, on_cpu = self.settings, self._ready[nodes[0]]["on_cpu"]
        group: Message = {"kind": kind, "on_cpu": on_cpu, "left_out": [], "rccl": {}}
        group.update(together=None, narrowed=[], loaded=None)
        self.record["groups"].append(group)
        share = settings["slow_share"] or (CPU_SHARE if on_cpu else GPU_SHARE)
        members = {name: self.peers.members[name] for name in nodes}
        leaf_of = {name: cabling.leaf(own, cabling.ways_of_all_reduce(own, on_cpu)) for name, own in members.items()}
        search = leaves.search(leaf_of, share, settings["min_gb_s"], settings["all_pairs"])
        found = await self._search(group, search, self._all_reduce)
        survivors = pairing.survivors(found)
        group["left_out"] = sorted(set(nodes) - set(survivors)) if len(nodes) > 1 else []
        usual = 0 if on_cpu else found["threshold"]
        rounds = most_rounds(len(nodes)) - (0 if settings["all_pairs"] else search.rounds_run)
        together = Together(self._all_reduce, self.peers.alive, settings["min_gb_s"], usual, rounds)
        try:
            await together.run(survivors)
        finally:  # the time may be up
            group.update(together=together.whole, narrowed=together.narrowed)
        group["ended"] = True

    async def _load(self, group: Message) -> None:
        whole, seconds = group["together"], self.settings["load_seconds"]
        if seconds and whole and not whole["trouble"] and len(names := self.peers.alive(whole["nodes"])) > 1:
            answers = await self._ask_ranks(names, seconds)
            outcome = await self._outcome(names, answers)
            if names == self.peers.alive(names):
                products = {name: answer["products"] for name, answer in answers.items() if "products" in answer}
                group["loaded"] = {"nodes": names, **outcome._asdict(), "products": products}

    async def _all_reduce(self, names: Sequence[str]) -> Outcome:
        return await self._outcome(names, await self._ask_ranks(names))

    async def _ask_ranks(self, names: Sequence[str], load_s: float = 0) -> dict[str, Message]:
        """Run an all-reduce, and return the answers.

        After the first trouble, the others get only a moment to answer.
        """
        head, seconds = self._ready[names[0]], self.settings["trial_timeout"] + load_s
        order = {"trial": os.urandom(8).hex(), "ranks": head["ranks"] * len(names), "store": head["store"]}
        order.update(size=min(self._ready[name]["size"] for name in names), load_s=load_s)
        request = {"do": "reduce", "head": self.peers.members[names[0]]}
        tasks = {}
        for place, name in enumerate(names):
            own = {**request, "order": {**order, "first": place * head["ranks"], "seconds": seconds}}
            tasks[asyncio.ensure_future(self.peers.ask(name, own, seconds + SLACK_S))] = name
        try:
            for next_answer in asyncio.as_completed(tasks):
                if "trouble" in await next_answer:
                    await asyncio.wait(tasks, timeout=PARTNER_GRACE_S)
                    break
            return {name: task.result() for task, name in tasks.items() if task.done()}
        finally:
            for task in tasks:
                task.cancel()

    async def _outcome(self, names: Sequence[str], answers: Mapping[str, Message]) -> Outcome:
        values = [value for answer in answers.values() for value in answer.get("values", ())]
        troubles = [f"{name}: {_brief(answer['trouble'])}" for name, answer in answers.items() if "trouble" in answer]
        if wrong := max((value["wrong"] for value in values), default=0):
            return Outcome(trouble="wrong", detail=f"{wrong:,} wrong sums")
        if troubles:
            await self.peers.ask_all([name for name in names if name not in answers], {"do": "hello"}, SLACK_S)
            return Outcome(trouble="broken", detail="; ".join(troubles[:2]))
        return Outcome(min(value["gb_s"] for value in values))

    async def _rails(self, names: Sequence[str]) -> None:
        """Test one rail at a time. All at once would be limited by the host's memory."""
        for ports in rails.match([self.peers.members[name] for name in names]):

            async def trial(pair: Sequence[str], ports: Mapping[str, Any] = ports) -> Outcome:
                client, server = pair
                request = {"do": "perftest", "rail": ports[client], "peer_rail": ports[server]}
                answer = await self.peers.ask(
                    client, {**request, "peer": self.peers.members[server]}, 3 * rails.LIMIT_S
                )
                if "trouble" not in answer:
                    return Outcome(answer["gbit_s"])
                await self.peers.ask(server, {"do": "hello"}, SLACK_S)
                return Outcome(trouble="broken", detail=answer["trouble"])

            self.record["rails"].append({"ports": ports})
            members = self.peers.members
            leaf_of = {name: cabling.leaf(members[name], [cabling.way_of(port)]) for name, port in ports.items()}
            search = leaves.search(leaf_of, self.settings["slow_share"] or GPU_SHARE, 0, self.settings["all_pairs"])
            await self._search(self.record["rails"][-1], search, trial)

    async def _rccl_tests(self, group: Message) -> None:
        together = group["together"]
        names = self.peers.alive(together["nodes"], "rccl") if together and not together["trouble"] else []
        found = await self.peers.ask_all(names, {"do": "find_mpi"}, 300) if len(names) > 1 else {}
        group["no_rccl"] = {name: answer["trouble"] for name, answer in found.items() if "trouble" in answer}
        able = [name for name in found if name not in group["no_rccl"]]
        for collective in COLLECTIVES:
            while collective not in group["rccl"] and len(names := self.peers.alive(able)) > 1:
                request = {"do": "mpirun", "collective": collective, "ranks": self._ready[names[0]]["ranks"]}
                request["members"] = [{**self.peers.members[name], **found[name]} for name in names]
                answer = await self.peers.ask(names[0], request, self.settings["rccl"]["timeout"] + 2 * SLACK_S)
                if len(await self.peers.ask_all(names, {"do": "hello"}, SLACK_S)) == len(names):
                    group["rccl"][collective] = {"nodes": names, **answer}
            if group["rccl"].get(collective, {}).get("rc") != 0:
                break  # the others would fail or hang in the same way
        group["rccl_ended"] = True
