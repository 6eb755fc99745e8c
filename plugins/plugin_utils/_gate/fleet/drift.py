"""Similar nodes should have the same software and hardware, and all clocks should agree."""

import re
from collections.abc import Iterator
from statistics import median, median_high
from typing import Any

from ....module_utils._base.findings import Finding, Fix, by_hand, by_role, ok, warn
from ....module_utils._base.hostlist import fold_hosts
from ....module_utils._base.words import listed, several
from ....module_utils._catalog.compatibility import reported
from ....module_utils._catalog.host import CLOCK_SKEW_S
from ....module_utils._catalog.software import driver_of_module
from ....module_utils._node.checks.gpu_board import ONE_BUNDLE
from ....module_utils._node.checks.gpu_layout import partition_fix
from ....module_utils._node.checks.network import CABLE
from ....module_utils._node.checks.node import amount
from .fleet import Fleet, Member, check, on
from .profile import GPUS, INBOX, PORTS

SAME_QOS = by_hand("node", "Give every port the settings of the switches. `dcb pfc show dev NAME` has them.")
LEAST_MEMORY_SHARE = 0.98  # firmware keeps slightly different amounts; one DIMM of 32 is 3%
FIXES = {
    "driver": by_role("node", "amdgpu_driver", "Give all one amdgpu_driver_version, then:"),
    "ROCm version": by_role("node", "rocm_sdk", "Give all one rocm_sdk_version, then:"),
    "kernel": by_hand("node", "Boot the same kernel on all."),
    "GPU firmware": by_role(
        "node", "amdgpu_driver", "It comes with the driver. Give all one amdgpu_driver_version, then:"
    ),
    "VBIOS": ONE_BUNDLE,
    "partition mode": by_role(
        "node", "gpu_partition", "Give all one gpu_partition_compute and gpu_partition_memory, then:"
    ),
    "RDMA adapter firmware": by_hand("node", "Flash all adapters with one version."),
    "BIOS version": by_hand("node", "Ask the provider or vendor to bring all to one BIOS."),
    "priority flow control": SAME_QOS,
    "DSCP map": SAME_QOS,
    GPUS: by_hand("node", "If that is intended, set rocm_expect.gpus for each kind of node."),
    PORTS: by_hand("node", f"{CABLE} If that is intended, set rocm_expect.rdma_ports for each kind of node."),
}
# A value set in rocm_expect is checked on its host, and may differ from the other nodes'.
STATED = {
    "driver": "driver_version",
    "ROCm version": "rocm_version",
    "partition mode": "compute_partition",
    GPUS: "gpus",
    PORTS: "rdma_ports",
}


def _sides(group: list[Member]) -> dict[str, list[tuple[Any, list[Member]]]]:
    """For each trait, its values with the nodes that have them, the most common first."""
    table: dict[str, dict[Any, list[Member]]] = {}
    for member in group:
        for name, value in member.profile["traits"].items():
            if STATED.get(name) not in member.expect:
                table.setdefault(name, {}).setdefault(value, []).append(member)
    return {name: sorted(sides.items(), key=lambda side: -len(side[1])) for name, sides in table.items()}


def _is_tie(sides: list[tuple[Any, list[Member]]]) -> bool:
    return len(sides) > 1 and len(sides[0][1]) == len(sides[1][1])


def _fix_to_match(name: str, value: Any, usual: Any, targets: list[str | None]) -> Fix | None:
    """The fix that gives a node the majority's value, if a role can do that and the release has no known problem."""
    if name == "driver" and usual == INBOX:
        return by_role("node", "amdgpu_driver", amdgpu_driver_source="distribution")
    if name == "driver" and (driver := driver_of_module(usual)) and driver != driver_of_module(value):
        is_bad = any(reported("driver", driver.latest))
        return None if is_bad else by_role("node", "amdgpu_driver", amdgpu_driver_version=driver.release)
    if name == "ROCm version" and re.fullmatch(r"[\d.]+", usual):
        return None if any(reported("ROCm", usual, targets)) else by_role("node", "rocm_sdk", rocm_sdk_version=usual)
    if name == "partition mode" and (modes := re.fullmatch(r"([A-Z]PX)/(NPS\d)", usual)):
        return partition_fix(modes[1], None if set(re.findall(r"NPS\d", value)) == {modes[2]} else modes[2])
    return None


def _others(count: int) -> str:
    return f"{several(count, 'other node')} {'has' if count == 1 else 'have'}"


@check("fleet.drift")
def similar_nodes_agree(fleet: Fleet) -> Iterator[Finding]:
    """Nodes with the same GPU model agree in driver, ROCm, kernel, firmware, VBIOS, partition mode, images, GPUs and
    ports.

    BIOS version, priority flow control and DSCP map are compared too, where they can be read. The minority warns. In a
    tie, all nodes get one warning that shows each side. Too few GPUs or ports are left to `gpu.count` and `rdma.ports`.
    Nodes outside this run count as the ledger last saw them.
    """
    for group in fleet.groups:
        for name, sides in _sides(group).items():
            fix = FIXES.get(name.partition(" of the ")[0]) or by_role("setup", "container_images")
            if _is_tie(sides):
                shown = listed(f"{value} on {fold_hosts(m.name for m in side)[:200]}" for value, side in sides)
                summary = f"The {name} differs, and no side is the majority: {shown}."
                yield from (on(m, warn(None, summary, fix=fix, observed=value)) for value, side in sides for m in side)
                continue
            usual, majority = sides[0]
            for value, side in sides[1:]:
                if name in (GPUS, PORTS) and value < usual:
                    continue
                summary = f"The {name} is {value}; {_others(len(majority))} {usual}."
                targets = [gpu["gfx"] for gpu in side[0].facts.get("gpus", ())]
                finding = warn(
                    None, summary, fix=_fix_to_match(name, value, usual, targets) or fix, observed=value, expected=usual
                )
                yield from (on(member, finding) for member in side)
        yield from (
            on(member, ok(None, f"It agrees with {several(len(group) - 1, 'similar node')}.")) for member in group
        )


@check("fleet.drift")
def as_much_memory(fleet: Fleet) -> Iterator[Finding]:
    """A node with under 98% of the memory of most similar nodes warns, unless it sets `rocm_expect.host_memory`."""
    for group in fleet.groups:
        sizes = [(member, size) for member in group if (size := member.profile["memory_bytes"])]
        usual = median_high(size for _member, size in sizes) if sizes else 0
        for member, size in sizes:
            if size < LEAST_MEMORY_SHARE * usual and "host_memory" not in member.expect:
                summary = f"The node has {amount(size)} of memory, and similar nodes have {amount(usual)}."
                fix = by_hand("node", "Look for a lost DIMM in the BMC's log, or set rocm_expect.host_memory.")
                yield on(member, warn(None, summary, fix=fix, observed=size, expected=usual))


@check("fleet.clock")
def clocks_agree(fleet: Fleet) -> Iterator[Finding]:
    """Each clock is within 5 s of the fleet's median, or `rocm_expect.clock_skew_s`.

    A node's time is read between two readings of the controller's. Only skew that this delay cannot explain counts.
    """
    timed = [(member, member.clock_offset_s) for member in fleet.members if member.clock_offset_s]
    if len(timed) < 2:
        return
    # With an even number of nodes the controller votes too, so that the median is one of the clocks.
    votes = [bounds for _member, bounds in timed] + ([] if len(timed) % 2 else [(0.0, 0.0)])
    earliest, latest = median(low for low, _high in votes), median(high for _low, high in votes)
    for member, (low, high) in timed:
        allowed = member.expect.get("clock_skew_s", CLOCK_SKEW_S)
        skew = round(max(low - latest, earliest - high, 0), 1)
        if skew > allowed:
            summary = f"The clock is at least {skew:g} s {'ahead of' if low > latest else 'behind'} the fleet's."
            fix = by_hand("node", "Start chrony or systemd-timesyncd, and check that it reaches its server.")
            yield on(member, warn(None, summary, fix=fix, observed=skew, expected=allowed))
        else:
            yield on(member, ok(None, "No skew was found.", observed=skew, expected=allowed))
