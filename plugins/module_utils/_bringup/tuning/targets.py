"""The settings that a host should have, from its profile and the user's variables."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..._base.errors import InputError
from ..._catalog import host as catalog
from ..._node.facts import pci
from ..._node.facts.gpus import PASSED_THROUGH
from ..._node.facts.node import Facts
from ..._system.changes import SetupError, read
from ..at_boot.knobs import CPUS

PARTS = ("kernel_parameters", "numa_balancing", "huge_pages", "idle_states", "roce")
MOST_PARAMETER_BYTES = 1024  # the kernel's whole command line has 2048 on x86


class Targets(NamedTuple):
    profile: str = "none"
    advised: Sequence[str] = ()  # the profile's kernel parameters, which give way to those already in the boot loader
    stated: Sequence[str] = ()  # the kernel parameters from the user's variables, which override them
    sysctls: Mapping[str, str] = {}  # by their paths under /proc/sys
    plan: Mapping[str, Any] = {}  # for at_boot/knobs.py


def read_parameters(value: Any, name: str) -> list[str]:
    """The kernel parameters as a list. A string is split only at spaces, since ``pci=a,b`` is one parameter."""
    items = value if isinstance(value, (list, tuple)) else [value or ""]
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{name} is {value!r}. Give a list of words, such as [pcie_aspm=off].")
    words = " ".join(items).split()
    if len(" ".join(words)) > MOST_PARAMETER_BYTES:
        raise InputError(f"{name} is longer than {MOST_PARAMETER_BYTES} characters, and would not fit. Give fewer.")
    for word in words:
        if not re.fullmatch(r"\w[\w.,:=/@+-]*", word, re.ASCII):
            raise InputError(f"{name} has {word!r}. A parameter may have letters, digits and . , : = / @ + - _ only.")
    return words


def read_sysctls(given: Mapping[Any, Any], name: str) -> dict[str, str]:
    found = {}
    for key, value in given.items():
        # As in sysctl.d: where a dot comes first, dots and slashes trade places.
        path = str(key).translate(str.maketrans("./", "/.")) if re.match(r"\w+\.", str(key)) else str(key)
        if not re.fullmatch(r"\w+(/\w[\w.@:-]*)+", path, re.ASCII):
            raise InputError(f"{name} has the key {key!r}. Give a name such as vm.max_map_count.")
        text = " ".join(str(int(value) if isinstance(value, bool) else value).split())
        if not isinstance(value, (str, int)) or not re.fullmatch(r"[ -~]{1,1000}", text):
            raise InputError(f"{name} gives {key} {value!r}. Give a whole number or a line of text.")
        found[path] = text
    return found


def of(facts: Facts, root: Path, asked: Mapping[str, Any]) -> Targets:
    host, skip, name = facts.host, asked["skip"], asked["profile"]
    if name == "auto":
        bare_metal = not host.virtual_machine and not any(gpu.virtual for gpu in facts.gpus)
        name = catalog.profile_name([gpu.family for gpu in facts.gpus], [gpu.model for gpu in facts.gpus], bare_metal)
    profile = catalog.PROFILES[name]
    advised = profile.parameters(host.cpu_vendor)
    cards = [gpu for gpu in facts.gpus if gpu.family == "radeon" and not gpu.virtual]
    booted_with_it = not catalog.lacking([catalog.PASSTHROUGH], host.cmdline or ())
    if name == "radeon" and len(cards) > 1 and (host.iommu == "translated" or booted_with_it):
        advised = (catalog.PASSTHROUGH,)
    sysctls = {}
    if profile.numa_balancing_off and host.numa_balancing is not None and "numa_balancing" not in skip:
        sysctls["kernel/numa_balancing"] = "0"
    roce = {port.interface for port in facts.rdma_ports if port.fabric and port.link_layer == "Ethernet"}
    for interface in sorted(filter(None, roce)) if len(roce) > 1 and name != "none" and "roce" not in skip else ():
        sysctls.update({f"net/ipv4/conf/{interface}/{key}": str(n) for key, n in catalog.ROCE_SYSCTLS.items()})
    plan = {
        "huge_pages": asked["huge_pages"] or (None if "huge_pages" in skip else profile.huge_pages),
        "governor": _governor(root, asked["cpu_governor"]),
        "idle_state": profile.deep_idle_off and "idle_states" not in skip and catalog.DEEP_IDLE_STATE,
        "acs": asked["disable_acs"] and _switches(facts, root),
    }
    return Targets(
        name,
        () if "kernel_parameters" in skip else advised,
        read_parameters(asked["kernel_parameters"], "kernel_parameters"),
        {**sysctls, **read_sysctls(asked["sysctls"], "sysctls")},
        {key: value for key, value in plan.items() if value},
    )


def _governor(root: Path, governor: str | None) -> str | None:
    offered = (read(root / CPUS / "cpu0/cpufreq/scaling_available_governors") or "").split()
    if governor and offered and governor not in offered:
        raise SetupError(f"host_tuning_cpu_governor is {governor}, and this node's CPUs offer {', '.join(offered)}.")
    return governor


def _switches(facts: Facts, root: Path) -> list[list[int]]:
    """The vendor id, device id and ACS register offset of each kind of PCIe switch port above the GPUs and adapters."""
    if facts.host.virtual_machine:
        return []
    if any(other.reason == PASSED_THROUGH for other in facts.ignored_gpus):
        raise SetupError(
            "This host gives a GPU to a virtual machine, and ACS keeps it out of other devices' memory. "
            "Set host_tuning_disable_acs to false for it."
        )
    ports = {hop.bdf for gpu in facts.gpus if gpu.link for hop in gpu.link.hops[1:-1]}
    ports.update(bridge for port in facts.rdma_ports if port.fabric for bridge in port.bridges[1:])
    kinds = set()
    for folder in (root / pci.BUS / bdf for bdf in ports):
        offset = pci.acs_capability((folder / "config").read_bytes())
        if offset:
            kinds.add((*(int((folder / name).read_text(), 16) for name in ("vendor", "device")), offset))
    return [list(kind) for kind in sorted(kinds)]
