"""How the GPUs are divided: into partitions, and between compute and a desktop."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._base.findings import Finding, Fix, by_hand, by_role, fail, ok, unknown, warn
from ..._base.words import listed
from ..._catalog.gpus import MOST_RADEON_WORKLOADS, VISIBILITY
from ..facts.cards import Card
from .node import Node, check

ISOLATE = by_role("setup", "gpu_isolation", gpu_isolation_gpus="auto")
WHOLE_UUID = r"GPU-[0-9a-f]{16}"


def partition_fix(compute: str | None, memory: str | None) -> Fix:
    """``memory`` is given only where it must change, which takes a reload of the driver."""
    variables = {"gpu_partition_compute": compute} if compute else {}
    if memory:
        variables.update(gpu_partition_memory=memory, gpu_partition_allow_reload="true")
    return by_role("node", "gpu_partition", **variables)


@check("gpu.partition")
def partition_modes(node: Node) -> Iterator[Finding]:
    """All GPUs have the same compute and memory partition modes: those in `rocm_expect`, if it has them."""
    kinds = ("compute_partition", "memory_partition")
    modes = {kind: {gpu.bdf: getattr(gpu, kind) for gpu in node.gpus if getattr(gpu, kind)} for kind in kinds}
    usual = {kind: max(of.values(), key=list(of.values()).count, default=None) for kind, of in modes.items()}
    right = {kind: node.expect.get(kind) or usual[kind] for kind in kinds}
    odd = {kind: {bdf: mode for bdf, mode in modes[kind].items() if mode != right[kind]} for kind in kinds}
    # A new memory mode may rule out the present compute mode, so then only a stated one is asked for.
    memory = right["memory_partition"] if odd["memory_partition"] else None
    fix = partition_fix(node.expect.get(kinds[0]) if memory and kinds[1] in node.expect else right[kinds[0]], memory)
    for kind in kinds:
        expected, words = node.expect.get(kind), kind.replace("_", " ")
        if expected and node.gpus and not modes[kind]:
            yield unknown(None, f"The driver does not give the {words} mode.", expected=expected)
        for bdf, mode in odd[kind].items():
            summary = f"{bdf} has the {words} mode {mode}, {'not' if expected else 'and others'} {right[kind]}."
            yield (fail if expected else warn)(bdf, summary, fix=fix, observed=mode, expected=right[kind])
        if modes[kind] and not odd[kind]:
            yield ok(None, f"The {words} mode is {usual[kind]}.", observed=usual[kind], expected=expected)


@check("gpu.visibility")
def uuids_exist(node: Node) -> Iterator[Finding]:
    """On a workstation, each UUID in `ROCR_VISIBLE_DEVICES` belongs to an installed card."""
    named = re.findall(rf"\b{WHOLE_UUID}\b", node.facts.variables.get(VISIBILITY[0], ""))
    known = {card.uuid for card in node.host.cards if card.uuid}
    gone = [uuid for uuid in named if uuid not in known]
    if gone and known and not node.facts.hidden_kfd_nodes:
        yield fail(None, f"{VISIBILITY[0]} names {listed(gone)}, and there is no such card.", fix=ISOLATE)


def _visible(node: Node) -> list[Card] | None:
    """The cards that a HIP program gets. None where a variable names one in a way that we cannot follow."""
    cards, variables = sorted(node.host.cards, key=lambda card: card.ordinal), node.facts.variables
    for value in (variables.get(VISIBILITY[0]), next(filter(None, map(variables.get, VISIBILITY[1:])), None)):
        if value is not None:
            names = {name: card for place, card in enumerate(cards) for name in (str(place), card.uuid)}
            entries = re.findall(r"[^,\s]+", value)
            if any(entry not in names for entry in entries):
                return None
            cards = [names[entry] for entry in entries]
    return cards


@check("gpu.isolation")
def beside_a_display(node: Node) -> Iterator[Finding]:
    """Compute is kept off a Radeon card that drives a screen, if another is free: mixed work can reset the card."""
    radeons = {gpu.bdf for gpu in node.gpus if gpu.family == "radeon"}
    screens = [card for card in node.host.cards if card.display and card.bdf in radeons]
    visible = _visible(node)
    if visible is None:  # gpu.visibility judges that
        return
    for card in screens:
        if card not in visible:
            yield ok(card.bdf, "It drives a screen, and is hidden from compute.")
        elif len(screens) < len(radeons):
            summary = f"{card.bdf} drives a screen and is open to compute. Mixed work can reset it, and the desktop."
            yield warn(card.bdf, summary, fix=ISOLATE.after("If jobs need every card, skip gpu.isolation. Otherwise:"))
        else:
            most = f"at most {MOST_RADEON_WORKLOADS} compute jobs, and none beside Blender"
            yield ok(card.bdf, f"It drives a screen, and no card is free for compute alone. Run {most}.")


@check("gpu.isolation")
def few_workloads(node: Node) -> Iterator[Finding]:
    """At most 2 processes compute on a Radeon card at once, which is AMD's limit."""
    for gpu in node.gpus:
        count = len({holder.pid for holder in gpu.holders})
        if gpu.family == "radeon" and count > MOST_RADEON_WORKLOADS:
            summary = f"{count} processes compute on {gpu}, and AMD advises at most {MOST_RADEON_WORKLOADS}."
            fix = by_hand("job", "Run them in turn, or on different cards.")
            yield warn(gpu, summary, fix=fix, observed=count, expected=MOST_RADEON_WORKLOADS)
