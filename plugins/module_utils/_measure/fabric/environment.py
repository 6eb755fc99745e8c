"""Derive the variables that RCCL and gloo need on this node, and prepare the shared folders."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Mapping, Sequence
from typing import Any, Callable, NamedTuple

from ..._base.errors import InputError
from ..._catalog.rccl import NO_SCRATCH_RECLAIM, rccl_variables
from ..._node.facts import fabric, qos, software
from ..._node.facts.network import Interface, Port
from ..._node.facts.node import Wanted, describe, plain
from ..._node.facts.software import FABRIC_ENV, VARIABLE_FILES
from ..._node.probe.accounts import connecting_user
from ..._node.probe.snapshot import Snapshot
from ..._node.probe.take import take
from ..._system.changes import HEADER, Changes, SetupError, read
from ..rccl.request import variables
from .address import NOT_FOR_JOBS
from .request import check_paths

SOCKETS = ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME")
HCA, GID = "NCCL_IB_HCA", "NCCL_IB_GID_INDEX"
CLASS = (qos.TC, qos.FIFO_TC)
FOR_POLLARA = ("USING_AINIC", "RCCL_AINIC_ROCE")  # Primus's switch, and that of the plugin inside RCCL
CUMEM = "NCCL_CUMEM_ENABLE"
NAMES = (*SOCKETS, HCA, GID, *CLASS, *FOR_POLLARA, CUMEM, NO_SCRATCH_RECLAIM)
STATED = "# As stated in fabric_env, or in the node's own files:\n"
DERIVED = "# Derived from the node's ports and interfaces:\n"
# A shell, systemd and --env-file differ over quotes, spaces and $. They agree on these.
_PLAIN = re.compile(r"[\w@%+=:,./^-]+", re.ASCII)


class Network(NamedTuple):
    ports: list[Port]
    interfaces: list[Interface]
    gpus: int
    own: dict[str, str]  # what the node's administrator has set
    for_gpus: dict[str, str] | None  # what RCCL needs with them; None while the driver shows no firmware
    site: dict[str, Any] | None  # fabric_qos, as it was last set
    lacks_peer_memory: bool = False


def entries(text: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^([A-Za-z_][A-Za-z0-9_]*)=(\S*)\s*$", text))


def overrides(given: Mapping[str, Any], name: str) -> dict[str, str]:
    """An empty value, or null, keeps a variable out of the file."""
    found = variables({key: "" if value is None else value for key, value in given.items()}, name)
    for key, value in found.items():
        if value and not _PLAIN.fullmatch(value):
            raise InputError(
                f"{name} gives {key} a value that a shell, systemd and --env-file would read differently. "
                "Use only letters, digits and @%+=:,./^_-"
            )
    return found


def _survey(snapshot: Snapshot, given: Mapping[str, str]) -> Network:
    """Read the node's network. Our own file is ignored, as are processes' environments, which may come from it."""
    facts = describe(snapshot, Wanted()).facts
    found = software.variables(snapshot, VARIABLE_FILES[: VARIABLE_FILES.index(FABRIC_ENV)])
    own = {name: found[name] for name in NAMES if found.get(name)}
    for_gpus = rccl_variables(plain(facts.gpus)) if any(gpu.firmware for gpu in facts.gpus) else None
    ports = fabric.mark(facts.rdma_ports, facts.interfaces, {**own, **given}.get(HCA), len(facts.gpus))
    ports, classes = qos.read(snapshot, ports, facts.host.virtual_machine)
    return Network(ports, facts.interfaces, len(facts.gpus), own, for_gpus, classes.site if classes else None)


def _lacks_peer_memory(root: str) -> bool:
    """Whether the kernel lacks a module that gives adapters access to GPU memory. This is RCCL's own test."""
    try:
        with open(os.path.join(root, "proc/kallsyms"), "rb") as symbols:
            return not any(b"ib_register_peer_memory_client" in line for line in symbols)
    except OSError:
        return False


def _interface(network: Network, setting: str | None) -> str | None:
    """The one that the setting selects; else the one with the default route; else the only one."""
    working = [each for each in network.interfaces if each.works]
    if setting:
        chosen = [each for each in working if fabric.selects(setting, each.name)]
    else:
        real = [each for each in working if not NOT_FOR_JOBS.match(each.name)]
        chosen = [each for each in real if each.default_route] or real
    return chosen[0].name if len(chosen) == 1 else None


def _gid_index(ports: Sequence[Port]) -> str | None:
    """The index that is a routable RoCE v2 address on every port."""
    if ports and all(port.link_layer == "Ethernet" for port in ports):
        for kind in ("ipv4", "ipv6"):
            slots = [{gid.slot for gid in port.gids or () if gid.version == 2 and gid.kind == kind} for port in ports]
            if common := set.intersection(*slots):
                return str(min(common))
    return None


def _for_roce(network: Network) -> dict[str, str]:
    ports = qos.roce_ports(network.ports)
    drivers, shown = {port.driver for port in ports}, [port.qos for port in ports if port.active]
    found = qos.job_variables(list(filter(None, shown)), network.site) if all(shown) else {}
    if drivers == {qos.POLLARA}:
        found.update(dict.fromkeys(FOR_POLLARA, "1"))
    if qos.THOR in drivers and network.lacks_peer_memory:
        found[CUMEM] = "1"
    return found


def derive(network: Network, stated: Mapping[str, str]) -> dict[str, str]:
    chosen = [port for port in network.ports if port.fabric]
    active = [port for port in chosen if port.active]
    found: dict[str, str | None] = dict.fromkeys(SOCKETS, _interface(network, stated.get(SOCKETS[0])))
    if (name := found[SOCKETS[0]]) and sum(each.name.startswith(name) for each in network.interfaces) > 1:
        found[SOCKETS[0]] = f"={name}"  # RCCL reads a bare name as a prefix
    # A few ports that are down are still listed, so that the checks report them. If many are down, or there are more
    # ports than GPUs, they may be spares, and the variable is left unset.
    certain = active == chosen or (2 * len(active) > len(chosen) and len(chosen) <= network.gpus)
    found[HCA] = "=" + ",".join(map(str, chosen)) if active and certain else None
    found[GID] = _gid_index(active)
    found.update(_for_roce(network))
    found.update(network.for_gpus or {})
    return {name: value for name, value in found.items() if name not in stated and value and _PLAIN.fullmatch(value)}


def _kept_lines(
    network: Network, before: Mapping[str, str], stated: Mapping[str, str], derived: Mapping[str, str]
) -> dict[str, str]:
    """The variables to keep from the old file, each with what is down or gone. A fault must not rewrite the file."""
    up = {str(port) for port in network.ports if port.active}
    up.update(each.name for each in network.interfaces if each.works)
    named = {name: fabric.entries(before.get(name, "")) for name in (*SOCKETS, HCA) if name not in stated}
    if SOCKETS[0] in stated:
        named.pop(SOCKETS[1], None)
    down = {name: ", ".join(each for each in things if each not in up) for name, things in named.items()}
    if GID in before and GID not in stated:
        ports = [port for port in network.ports if str(port) in named.get(HCA, ())]
        down[GID] = down.get(HCA) or ", ".join(f"the address of {port}" for port in ports if not _gid_index([port]))
    if qos.TC not in derived:
        down.update({name: "the lossless class" for name in CLASS if name in before and name not in stated})
    if not any(port.fabric for port in network.ports):
        down.update({name: "the fabric" for name in (*FOR_POLLARA, CUMEM) if name in before and name not in stated})
    if NO_SCRATCH_RECLAIM in before and NO_SCRATCH_RECLAIM not in stated and network.for_gpus is None:
        down[NO_SCRATCH_RECLAIM] = "the GPUs' driver"
    return {name: things for name, things in down.items() if things}


def _needs_a_class(port: Port) -> bool:
    return bool(port.qos and qos.lossless_marks(port.qos) and 0 not in qos.lossless_marks(port.qos))


def compose(network: Network, given: Mapping[str, str], old: str, just_set: Mapping[str, str]) -> tuple[str, list[str]]:
    """The file's text, and warnings.

    ``just_set`` has the variables of a class that was set after the ports were read.
    """
    stated = {**network.own, **given}
    derived, before = derive(network, stated), entries(old.partition(DERIVED)[2])
    if just_set:
        derived = {name: value for name, value in derived.items() if name not in CLASS}
        derived.update({name: value for name, value in just_set.items() if name not in stated})
    warnings = []
    for name, things in _kept_lines(network, before, stated, {**stated, **derived}).items():
        derived[name] = before[name]
        warnings.append(
            f"{name} stays as it was, because {things} is down or gone. If that is intended, delete /{FABRIC_ENV}, "
            "or set the variable in fabric_env."
        )
    if qos.TC not in {**stated, **derived} and any(map(_needs_a_class, qos.roce_ports(network.ports))):
        warnings.append(
            f"{qos.TC} is left out: the ports have a lossless priority, and no single DSCP for it. State the switches' "
            f"class in fabric_qos, or put {qos.TC} in fabric_env."
        )
    text = HEADER
    for title, values in ((STATED, stated), (DERIVED, derived)):
        lines = [f"{name}={value}\n" for name, value in sorted(values.items()) if _PLAIN.fullmatch(value)]
        text += title + "".join(lines) if lines else ""
    return text, warnings


def converge(
    changes: Changes,
    root: str,
    env: Mapping[str, Any],
    shared_paths: list[str],
    shared_owner: str | None,
    state: str = "present",
    set_class: Callable[[list[Port]], Mapping[str, str]] | None = None,
) -> dict[str, Any]:
    """Write the file and create the shared folders.

    ``set_class`` is called once all input is valid; it changes the ports, and returns the variables of their class.
    """
    given, path = overrides(env, "env"), os.path.join(root, FABRIC_ENV)
    if state == "absent":
        return _remove(changes, path)
    check_paths(shared_paths, "shared_paths")
    missing = [folder for folder in shared_paths if not os.path.isdir(folder)]
    owner = _owner(shared_owner) if missing else None
    for folder in filter(os.path.lexists, missing):
        raise SetupError(f"The shared path {folder} exists, and is not a folder. Move it, or correct the path.")
    snapshot, text = take(root, lambda asked: _survey(asked, given)), read(path) or ""
    if _is_foreign(text):
        advice = f"{path} was not written by this role. To have it managed, move its lines to fabric_env and delete it."
        if given or set_class:
            raise SetupError(advice)
        changes.warnings.append(advice)
    elif snapshot.stalled():
        advice = f"{path} is left as it is, because reading {snapshot.stalled()[0]} did not end."
        if set_class:
            raise SetupError(f"{advice} The adapters are not changed either. Validate the node to see what hangs.")
        changes.warnings.append(advice)
    else:
        network = _survey(snapshot, given)
        if any(port.driver == qos.THOR for port in qos.roce_ports(network.ports)):
            network = network._replace(lacks_peer_memory=_lacks_peer_memory(root))
        just_set = set_class(network.ports) if set_class else {}
        text, warnings = compose(network, given, text.replace("\r\n", "\n"), just_set)
        changes.warnings += warnings
        changes.write(path, text)
    for folder in missing:
        if owner and changes.record(f"create {folder} for {owner.pw_name}"):
            os.makedirs(folder, exist_ok=True)  # another node may just have made it
            os.chown(folder, owner.pw_uid, owner.pw_gid)
            os.chmod(folder, 0o2775)
    return {"variables": entries(text)}


def _is_foreign(text: str) -> bool:
    return bool(text.strip()) and not text.startswith(HEADER.strip())


def _remove(changes: Changes, path: str) -> dict[str, Any]:
    """Remove our file. The shared folders stay: they hold users' data, and other nodes use them."""
    text = read(path) or ""
    if _is_foreign(text):
        changes.warnings.append(f"{path} was not written by this role, so it stays.")
        return {"variables": entries(text)}
    changes.remove(path)
    return {"variables": {}}


def _owner(name: str | None) -> pwd.struct_passwd:
    name = name or connecting_user()
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise SetupError(f"There is no user {name!r} to own the shared paths. Correct fabric_shared_owner.") from None
