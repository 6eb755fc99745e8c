"""topology.conf, for Slurm's plugin topology/tree."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._base.hostlist import fold_hosts
from .._gate.fleet import leaves

WHOLE, PARTIAL = "topology.conf", "topology.conf.partial"
NAME = r"[A-Za-z0-9_.-]+"  # any other would mean something else to Slurm


def files(report: Mapping[str, Any], nodes: Sequence[str]) -> dict[str, str]:
    """The file's name and text. The name says whether all ``nodes`` are in it. Empty if no switch is known."""
    facts = {name: host["facts"] for name, host in report["hosts"].items() if host["facts"].get("switches")}
    in_slurm = {name: (own.get("slurm") or {}).get("name") or name for name, own in facts.items()}
    groups = leaves.groups({name: own for name, own in facts.items() if re.fullmatch(NAME, in_slurm[name])})
    if not groups:
        return {}

    lines = _comment(f"From the gate of {report['started']}, for TopologyPlugin=topology/tree.")
    lines += _comment("Add any node of slurm.conf that is no GPU node of the inventory.")
    placed = {name for group in groups for name in group.nodes}
    if missing := [name for name in nodes if name not in placed]:
        lines += _comment(f"INCOMPLETE. This run did not learn the switches of {fold_hosts(missing)}.")
    spines = {}
    for number, group in enumerate(groups, 1):
        usual = next(name for name in group.nodes if name in group.exact)
        switches = {each["id"]: each for ends in leaves.of_node(facts[usual]).values() for each in ends}
        spines[f"leaf{number}"] = {uplink["id"] for each in switches.values() for uplink in each["uplinks"]}
        lines += _comment(", ".join(each["name"] for each in switches.values()))
        lines.append(f"SwitchName=leaf{number} Nodes={fold_hosts(in_slurm[name] for name in group.nodes)}")
    return {PARTIAL if missing else WHOLE: "\n".join([*lines, *_above(spines), ""])}


def _comment(text: str) -> list[str]:
    """Comment lines, with no backslash: at the end of a line it would swallow the next."""
    return [f"# {line}" for line in textwrap.wrap(re.sub(r"[^ -\[\]-~]", "?", text), 118)]


def _above(spines: Mapping[str, set[str]]) -> list[str]:
    """Leaves that share spines are a pod. One switch joins all, since Slurm lets no job span two trees."""
    pods: list[tuple[list[str], set[str]]] = []
    for leaf, own in spines.items():
        joined = [pod for pod in pods if pod[1] & own]
        pods = [pod for pod in pods if not pod[1] & own]
        pods.append(([*(name for pod in joined for name in pod[0]), leaf], own.union(*(pod[1] for pod in joined))))
    if not 1 < len(pods) < len(spines):
        return [f"SwitchName=top Switches={fold_hosts(spines)}"] if len(spines) > 1 else []
    lines = {f"pod{number}": fold_hosts(names) for number, (names, _spines) in enumerate(pods, 1)}
    return [f"SwitchName={name} Switches={below}" for name, below in {**lines, "top": fold_hosts(lines)}.items()]
