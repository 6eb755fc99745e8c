"""Judge the sweep by three comparisons: among a GPU's compute units, among similar GPUs, and with the host."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...._base.findings import REPLACE, Finding, by_hand, fail, ok, unknown, warn
from ...._base.words import listed, several
from ..program.device import SIMDS
from ..record import Record
from .gpu import same_model
from .vote import Vote

OURS = by_hand("setup", "Report this to gpuops.rocm with the seed. Until then, set validate_skip: compute.sweep.")
Troubles = dict[str, Mapping[str, Any]]  # by kind of instruction, the first bad result


def compute_sweep(record: Record) -> Iterator[Finding]:
    """All compute units give the same bits for [each kind](kernels.md#the-sweep) of instruction, and for their LDS,
    registers and cache.

    This needs the native back end. A unit that differs from the majority fails. So does a GPU that differs from a
    sample computed on the host, or from similar GPUs. An error is unknown if most GPUs have it, or all units of a
    node's only GPU.
    """
    troubles = {key: _troubles(record, key) for key in record.devices if record.values("sweep", key)}
    shared: dict[str, str] = {}
    for key, own in troubles.items():
        similar = [each for each in same_model(record, key) if each in troubles]
        common = [kind for kind in own if _is_shared(kind, own[kind], [troubles[each] for each in similar])]
        shared.update({kind: f"{_words(kind, own[kind])} The seed was {own[kind]['seed']}." for kind in common})
        if unique := [kind for kind in own if kind not in common]:
            more = f" So are {listed(unique[1:])}." if unique[1:] else ""
            first = own[unique[0]]
            yield _fail(key, _words(unique[0], first) + more, first["seed"], {kind: own[kind] for kind in unique})
        elif not own and record.is_complete("sweep", key):
            yield _compare(record, key, [each for each in similar if not troubles[each]]) or _coverage(record, key)
    if shared:
        yield unknown(None, f"No unit or GPU stands out. {shared[min(shared)]}", fix=OURS)


def _fail(key: str, words: str, seed: int, observed: Any = None) -> Finding:
    """A failure with its seed. Other operands may miss the fault, so only a run with this seed closes it."""
    return {**fail(key, f"{words} The seed was {seed}.", fix=REPLACE, observed=observed), "seed": seed}


def _troubles(record: Record, key: str) -> Troubles:
    found: Troubles = {}
    for value in record.values("sweep", key):
        for kind, result in value["kinds"].items():
            if result["wrong"] or result["unlike_host"] or not result["digest"]:
                found.setdefault(kind, result)
    return found


def _is_shared(kind: str, result: Mapping[str, Any], similar: list[Troubles]) -> bool:
    count = sum(kind in each for each in similar)
    return 2 * count > len(similar) and (count > 1 or not result["wrong"])


def _words(kind: str, result: Mapping[str, Any]) -> str:
    if not result["digest"]:
        return f"Most compute units disagree on {kind}."
    if not result["wrong"]:
        return (
            f"All compute units are wrong alike in {kind}: {result['unlike_host'][0]} differs from the host's result."
        )
    first, units = result["wrong"][0], [f"[{each['unit']}]" for each in result["wrong"] if each["unit"]]
    where = f"compute {'units' if units[1:] else 'unit'} {listed(units)}" if units else "a compute unit"
    simd = f", SIMD {first['simds'][0]}" if len(units) == len(first["simds"]) == 1 else ""
    again = f"It came again in {first['again']} of" if first["again"] else "It did not come again in"
    return f"Results are wrong in {kind} on {where}{simd}. {again} {first['tries']} more tries."


def _digests(record: Record, key: str) -> dict[tuple[int, str], set[str]]:
    """The GPU's digests by seed and kind, one from each partition. Similar GPUs get the same operands."""
    found: dict[tuple[int, str], set[str]] = {}
    for event in record.every("step", step="sweep", key=key):
        for kind, digest in event.get("value", {}).get("digests", {}).items():
            found.setdefault((event["value"]["seed"], kind), set()).add(digest)
    return found


def _compare(record: Record, key: str, similar: list[str]) -> Finding | None:
    """A finding if the GPU's digests differ from those of similar GPUs, or among its own partitions."""
    others = [_digests(record, each) for each in similar if each != key]
    for (seed, kind), own in _digests(record, key).items():
        vote = Vote(own, [each.get((seed, kind), set()) for each in others])
        if vote.is_outvoted:
            return _fail(key, f"All its compute units differ from {vote.count} similar GPUs in {kind}.", seed)
        if len(own) > 1:
            return unknown(key, f"Its partitions differ in {kind}, and no majority says which is right.", fix=OURS)
        if vote.differs and not vote.is_in_majority:
            return unknown(key, f"Similar GPUs differ in {kind}, and no majority says which is right.", fix=OURS)
    return None


def _coverage(record: Record, key: str) -> Finding:
    events = [each for each in record.every("step", step="sweep", key=key) if "value" in each and not each["sample"]]
    values = [event["value"] for event in events]
    kinds = f"{several(len(values[0]['kinds']), 'kind')} of instruction and memory"
    if not values[0]["units"]:
        return ok(key, f"All blocks agree in the {kinds} that every GPU has. No compute unit was identified.")
    units, tested, simds = (sum(value[name] for value in values) for name in ("units", "units_tested", "simds_tested"))
    if tested < units:
        fix = by_hand("setup", "Unset HSA_CU_MASK, and run again when the GPU is idle.")
        return unknown(key, f"Only {tested} of the GPU's {units} compute units ran the sweep.", fix=fix, expected=units)
    if simds < SIMDS * units:
        summary = f"All {units} compute units agree in {kinds}, but only {simds} of {SIMDS * units} SIMDs ran each."
        return warn(key, summary, fix=by_hand("setup", "Run again when the GPU is idle."), observed=simds)
    return ok(key, f"All SIMDs of {units} compute units agree in {kinds}.", observed=tested, expected=units)
