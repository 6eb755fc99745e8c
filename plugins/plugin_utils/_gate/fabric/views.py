"""Cut the records of a run into what concerns each host."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ....module_utils._base.findings import by_hand
from ....module_utils._base.process import Result
from ....module_utils._measure.fabric import cabling
from ....module_utils._measure.rccl import checks
from ....module_utils._measure.rccl.measure import outcome
from ....module_utils._parse.rccl_tests import parse_runs
from .leaves import Leaf, Record, Wiring


class PairTests(NamedTuple):
    """One host's part in one search for bad nodes and links."""

    name: str
    search: Record
    sound: bool
    blamed_with: list[str]
    pairs: dict[str, Record]  # by peer; `link` is true for a confirmed bad pair, and false for an unconfirmed one
    leaf: Leaf | None
    port: str  # empty for the all-reduce

    @property
    def unit(self) -> str:
        return "Gb/s" if self.port else "GB/s"


class View(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    member: Record | None = None  # None where no agent started
    obstacle: str | None = None  # why it took no part, if that is not the node's fault
    death: str | None = None
    record: Record | None = None  # the run that it survived
    unreached: Sequence[str] = ()  # the living nodes that it cannot reach. Empty in the largest connected group.
    tied: bool = False  # the nodes are split, and no group is the largest
    cut_leaf: Leaf | None = None  # its leaf, if none of that leaf's nodes is in the largest group
    other_leaves: int = 0  # how many other leaves it can reach
    group: Record | None = None
    tested: PairTests | None = None
    rails: Sequence[tuple[Record, PairTests]] = ()
    rccl_runs: Mapping[str, checks.Run] = {}

    @property
    def searches(self) -> list[PairTests]:
        return [*(tested for _rail, tested in self.rails), *([self.tested] if self.tested else [])]

    def is_under_bad_switch(self, port: str = "") -> bool:
        """Whether a bad switch explains its bad pairs, on this port's rail or, with no port, anywhere."""
        verdicts = [tested.leaf.verdict for tested in self.searches if tested.leaf and port in ("", tested.port)]
        return "switch" in verdicts or bool(self.cut_leaf and self.cut_leaf.verdict == "switch")

    def wants(self, stage: str) -> bool:
        """Whether the node was due to run this stage with other nodes, and survived."""
        return bool(self.member and self.record and stage in self.member["stages"] and len(self.record["members"]) > 1)


def by_node(search: Record, leaves: Mapping[str, Leaf], ports: Mapping[str, str]) -> dict[str, PairTests]:
    sound, blamed = set(search["sound"]), search["blamed"]
    found = {
        name: PairTests(name, search, name in sound, blamed.get(name, []), {}, leaves.get(name), ports.get(name, ""))
        for name in search["nodes"]
    }
    verdicts = {tuple(pair): key == "links" for key in ("links", "unconfirmed") for pair in search[key]}
    for pair in search["pairs"]:
        for name, peer in (pair["nodes"], pair["nodes"][::-1]):
            found[name].pairs[peer] = {**pair, "link": verdicts.get(tuple(pair["nodes"]))}
    return found


SEE_MESSAGE = by_hand("setup", "Fix what the message names.")


def _rccl_run(answer: Record) -> checks.Run:
    run = checks.Run(None, {})  # a floor that the user has stated is for one node
    if "trouble" in answer:
        return run._replace(obstacle=(f"mpirun did not run: {answer['trouble']}", SEE_MESSAGE))
    if answer["rc"] is not None and not parse_runs(answer["stdout"]) and "Test " not in answer["stdout"]:
        said = " ".join(answer["stderr"].replace("--", "").split())[:300] or "it printed nothing"
        return run._replace(obstacle=(f"mpirun did not start rccl-tests: {said}", SEE_MESSAGE))
    return outcome(run, Result(answer["rc"], answer["stdout"], answer["stderr"]), answer["timeout"])


def _fields_by_node(record: Record, wiring: Wiring) -> dict[str, dict[str, Any]]:
    fields: dict[str, dict[str, Any]] = {name: {"record": record, "rails": []} for name in record["members"]}
    for group in record["groups"]:
        runs = {collective: _rccl_run(answer) for collective, answer in group["rccl"].items()}
        took_part = {collective: set(answer["nodes"]) for collective, answer in group["rccl"].items()}
        search = group["search"]
        ways = {name: cabling.ways_of_all_reduce(wiring.members[name], group["on_cpu"]) for name in search["nodes"]}
        for name, tested in by_node(search, wiring.searched(search, ways), {}).items():
            own = {collective: run for collective, run in runs.items() if name in took_part[collective]}
            fields[name].update(group=group, tested=tested, rccl_runs=own)
    for rail in wiring.compare_rails(record["rails"]):
        ports = {name: cabling.way_of(port) for name, port in rail["ports"].items()}
        leaves = wiring.searched(rail["search"], {name: [port] for name, port in ports.items()})
        for name, tested in by_node(rail["search"], leaves, ports).items():
            fields[name]["rails"].append((rail["ports"][name], tested))
    alive = [name for name in fields if name not in record["lost"]]
    count = len({leaf.id for leaf in wiring.leaves(dict.fromkeys(alive, (cabling.TCP,))).values()})
    return {name: {**fields[name], "other_leaves": max(0, count - 1)} for name in alive}


def views(
    joined: Mapping[str, Record], started: Mapping[str, Record], records: Sequence[Record], silent: Mapping[str, Record]
) -> Iterator[View]:
    """Each host's view. ``silent`` has the hosts that failed to coordinate a run.

    An entry of ``started`` or ``silent`` may have ``trouble``, and ``dead`` if SSH failed.
    """
    wiring = Wiring(started)
    islands = sorted((_fields_by_node(record, wiring) for record in records), key=len, reverse=True)
    lost = {name: why for record in records for name, why in record["lost"].items()}
    tied = len(islands) > 1 and len(islands[0]) == len(islands[1])
    placed = {}
    for island in islands:
        largest = len(island) == len(islands[0])
        others = [name for other in islands if other is not island for name in other] if tied or not largest else []
        placed.update({name: {**own, "unreached": others, "tied": tied and largest} for name, own in island.items()})
    sides = {name: number for number, island in enumerate(islands) for name in island}
    for name, leaf in () if tied else wiring.cut_off(sides).items():
        placed[name]["cut_leaf"] = leaf
    # An agent that ended on a living host may only have timed out waiting. It counts as dead only if most nodes ran
    # without it.
    quorum = bool(islands) and 2 * len(islands[0]) > len(started)
    for name, arguments in joined.items():
        start = started.get(name) or {"trouble": "its start was skipped"}
        view = View(name, arguments, start.get("member"))
        end = silent.get(name) or start
        why = end.get("trouble", "its run was skipped")
        if name in placed:
            yield view._replace(**placed[name])
        elif end.get("dead") or name in lost or (name in silent and quorum):
            yield view._replace(death=why if end.get("dead") else lost.get(name, why))
        else:
            yield view._replace(obstacle=why)
