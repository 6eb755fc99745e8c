"""What the fleet compares of a node. The ledger keeps it, so that a node outside this run can still be a peer."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from ....module_utils._runner.result import port_name
from . import figures, leaves

GPUS, PORTS = "number of GPUs", "number of active fabric ports"
INBOX = "the kernel's own"


class Speeds(TypedDict):
    software: str
    figures: list[Any]  # each has the fields of a Figure
    digests: dict[str, list[str]]  # for each GPU, its hardware and the digest of its dense product


class _Cabled(TypedDict, total=False):
    cables: dict[str, list[str]]  # where any is known: the ids of each fabric port's switches, by the port's place
    switch_names: dict[str, str]


class Profile(_Cabled):
    model: str | None
    traits: dict[str, Any]
    memory_bytes: int | None
    gpus: list[str] | None  # their bus addresses; None, as for the ports, where the node did not answer in time
    ports: list[str] | None  # the fabric's active ones
    speeds: Speeds | None


def of(facts: Mapping[str, Any], measurements: Mapping[str, Any]) -> Profile:
    models = Counter(gpu["model"] or gpu["device_id"] for gpu in facts["gpus"])
    active = [port_name(port) for port in facts["rdma_ports"] if port["fabric"] and port["state"] == "ACTIVE"]
    return {
        "model": models.most_common(1)[0][0] if models else None,
        "traits": _traits(facts),
        "memory_bytes": facts["host"]["memory_bytes"],
        "gpus": None if facts["stalled"] else [gpu["bdf"] for gpu in facts["gpus"]],
        "ports": None if facts["stalled"] else active,
        "speeds": _speeds(measurements),
        **_cabled(facts),
    }


def fabric_places(facts: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """The fabric's ports by bus address, since similar nodes may number their adapters in another order."""
    return {
        f"{port['pcie']['bdf'] if port.get('pcie') else port['device']}/{port['port']}": port
        for port in facts["rdma_ports"]
        if port["fabric"]
    }


def _cabled(facts: Mapping[str, Any]) -> _Cabled:
    known = leaves.of_node(facts)
    ends = {place: known.get(port_name(port), []) for place, port in fabric_places(facts).items()} if known else {}
    if not ends:
        return {}
    return {
        "cables": {place: [switch["id"] for switch in own] for place, own in ends.items()},
        "switch_names": {switch["id"]: switch["name"] for own in ends.values() for switch in own},
    }


def _speeds(measurements: Mapping[str, Any]) -> Speeds | None:
    kernels = measurements.get("kernels")
    if not kernels:
        return None
    digested = {bdf: gpu for bdf, gpu in kernels["gpus"].items() if gpu["dense_digest"]}
    return {
        "software": figures.software(kernels),
        "figures": figures.best(measurements),
        "digests": {bdf: [figures.hardware(kernels, gpu), gpu["dense_digest"]] for bdf, gpu in digested.items()},
    }


def _distinct(values: Iterable[object]) -> str | None:
    return " and ".join(sorted({str(value) for value in values if value})) or None


def _lossless(priorities: list[int]) -> str:
    return f"on for priority {', '.join(map(str, priorities))}" if priorities else "off"


def _marks(priorities: Mapping[str, int]) -> str:
    """The DSCP map as text. A full map lists only its differences from the standard one, of 8 marks per priority."""
    whole = len(priorities) == 64
    own = [f"{mark}:{priority}" for mark, priority in priorities.items() if not whole or int(mark) // 8 != priority]
    return " ".join(["standard", *own] if whole else own) or "empty"


def _traits(facts: Mapping[str, Any]) -> dict[str, Any]:
    """What is compared. A trait that is not known is left out."""
    gpus, driver = facts["gpus"], facts["driver"]
    fabric = [port for port in facts["rdma_ports"] if port["fabric"]]
    qos = [port["qos"] for port in fabric if port.get("qos")]
    firmware = (", ".join(f"{name} {version}" for name, version in gpu["firmware"].items()) for gpu in gpus)
    modes = ("/".join(filter(None, [gpu["compute_partition"], gpu["memory_partition"]])) for gpu in gpus)
    found = {
        "driver": (driver["version"] or INBOX) if driver["loaded"] else None,
        "ROCm version": facts["rocm"]["version"] or "none",
        "kernel": facts["host"]["kernel"],
        "GPU firmware": _distinct(firmware),
        "VBIOS": _distinct(gpu["vbios"] for gpu in gpus),
        "partition mode": _distinct(modes),
        "RDMA adapter firmware": _distinct(port["firmware"] for port in fabric),
        "priority flow control": _distinct(_lossless(each["pfc"]) for each in qos),
        "DSCP map": _distinct(_marks(each["dscp"]) for each in qos),
        GPUS: None if facts["stalled"] else len(gpus),
        PORTS: None if facts["stalled"] else sum(port["state"] == "ACTIVE" for port in fabric),
    }
    if product := facts["host"].get("product"):  # each server model has its own BIOS versions
        found[f"BIOS version of the {product}"] = facts["host"]["bios"]
    for image in facts["engine"]["images"] if facts["engine"] else ():
        # Engines give one image different ids, so a locked digest is more reliable.
        found[f"image {image['name']}"] = (image["pinned"] or image["id"]) if image["present"] else None
    return {name: value for name, value in found.items() if value is not None}
