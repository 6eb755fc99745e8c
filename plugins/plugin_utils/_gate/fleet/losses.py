"""A node should have as many GPUs and ports as similar nodes, and as it once had."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from ....module_utils._base.findings import Finding, as_event, by_accepting, fail, ok, warn
from ....module_utils._base.words import listed, several
from ....module_utils._node.checks.gpu_presence import LOST_GPU, POWER_CYCLE
from ....module_utils._node.checks.network import CABLE
from ....module_utils._runner.result import port_name
from .fleet import Fleet, Member, check, on

ACCEPT = "To accept the loss:"
FEWER_GPUS = by_accepting(
    "node", "It has fewer GPUs by design", f"{POWER_CYCLE} If it has fewer by design, set rocm_expect.gpus. {ACCEPT}"
)._replace(power_cycle=True)
FEWER_PORTS = by_accepting(
    "node", "It has fewer ports by design", f"{CABLE} If it has fewer by design, set rocm_expect.rdma_ports. {ACCEPT}"
)
Part = Literal["gpus", "ports"]
PARTS: tuple[Part, ...] = ("gpus", "ports")
STATED_AS = {"gpus": "gpus", "ports": "rdma_ports"}


class Shortage(NamedTuple):
    member: Member
    has: int
    usual: int
    gone: list[str]  # the missing parts, if exactly they can be named
    had_them: bool

    def words(self, noun: str) -> str:
        whose = "it had" if self.had_them else "similar nodes have"
        return f"The node has {several(self.has, noun)}, and {whose} {self.usual}."


def _shortages(fleet: Fleet, part: Part, spared: Mapping[str, set[str]]) -> Iterator[Shortage]:
    """``spared`` has each host's parts that are present but not counted, such as ignored GPUs."""
    layouts: dict[str | None, Counter[frozenset[str]]] = {}
    majorities: dict[str | None, int] = {}
    for group in fleet.groups:
        counted = [frozenset(own) for member in group if (own := member.profile[part]) is not None]
        sizes, model = Counter(map(len, counted)).most_common(2), group[0].profile["model"]
        layouts[model] = Counter(counted)
        majorities[model] = sizes[0][0] if sizes and (len(sizes) == 1 or sizes[0][1] > sizes[1][1]) else 0
    for member in fleet.members:
        own, model = member.profile[part], member.profile["model"]
        if own is None:
            continue
        had = set(member.past.had.get(part, ())) - spared[member.name]
        usual = member.expect.get(
            STATED_AS[part], max(member.past.accepted.get(part, majorities.get(model, 0)), len(had))
        )
        if len(own) < usual:
            like = (each for each, _n in layouts.get(model, Counter()).most_common(8) if len(each) == usual)
            layout = had if len(had) == usual else next(like, frozenset())
            gone = sorted(set(layout) - set(own) - spared[member.name])
            yield Shortage(member, len(own), usual, gone if len(gone) == usual - len(own) else [], len(had) == usual)


@check("gpu.count")
def as_many_gpus(fleet: Fleet) -> Iterator[Finding]:
    """A node has no fewer GPUs than most similar nodes, or than it once had. The missing one is named."""
    ignored = {member.name: {gpu["bdf"] for gpu in member.facts["ignored_gpus"]} for member in fleet.members}
    for short in _shortages(fleet, "gpus", ignored):
        member, gone = short.member, short.gone
        if gone or "gpus" not in member.expect:
            summary = short.words("GPU") + (f" Not on its PCI bus: {listed(gone)}." if gone else "")
            fix = POWER_CYCLE if "gpus" in member.expect else FEWER_GPUS
            judge = warn if _job_has_its_gpus(member.facts) else fail
            subject = gone[0] if len(gone) == 1 else None
            finding = judge(subject, summary, fix=fix, observed=short.has, expected=short.usual)
            yield on(member, as_event(finding, LOST_GPU) if short.had_them else finding)


def with_gpu_count_adjusted(member: Member, own: list[Finding], from_fleet: list[Finding]) -> list[Finding]:
    """Adjust the node's own finding on a board that is not full.

    It is dropped if the fleet's finding names the lost GPU, and passes if the user has accepted the count.
    """
    count = len(member.facts["gpus"])
    if not count or "gpus" in member.expect:
        return own
    short = [f for f in own if (f["check"], f["subject"], f["observed"]) == ("gpu.count", None, count) and f["fix"]]
    others = [finding for finding in own if finding not in short]
    if short and member.past.accepted.get("gpus") == count:
        return [*others, {**ok(None, f"{several(count, 'GPU')}, as accepted.", observed=count), "check": "gpu.count"}]
    return others if any((f["check"], f["status"]) == ("gpu.count", "fail") for f in from_fleet) else own


def _job_has_its_gpus(facts: Mapping[str, Any]) -> bool:
    """Whether a confined Slurm job can use all that it was given, so that a lost GPU is another job's."""
    job = facts.get("job")
    usable = sum(len(gpu["partitions"]) for gpu in facts["gpus"])
    return bool(job and job["confined"] and 0 < len(job["given"]) <= usable)


@check("rdma.ports")
def as_many_ports(fleet: Fleet) -> Iterator[Finding]:
    """Unless a count is set, a node has no fewer active fabric ports than most similar nodes, or than it once had."""
    # A run's NCCL_IB_HCA may choose fewer ports than an earlier one's did.
    unused = {
        member.name: {port_name(p) for p in member.facts["rdma_ports"] if p["state"] == "ACTIVE" and not p["fabric"]}
        for member in fleet.members
    }
    for short in _shortages(fleet, "ports", unused):
        member = short.member
        if "rdma_ports" in member.expect:
            continue
        down = [port_name(p) for p in member.facts["rdma_ports"] if p["fabric"] and p["state"] != "ACTIVE"]
        gone = short.gone or (down if len(down) == short.usual - short.has else [])
        if gone or short.has + len(unused[member.name]) < short.usual:
            for port in gone or [""]:
                summary = short.words("active fabric port") + (f" It lacks {port}." if port else "")
                yield on(member, fail(port, summary, fix=FEWER_PORTS, observed=short.has, expected=short.usual))
