"""Plan the servers, and refuse what cannot work, before any download or restart."""

from __future__ import annotations

import errno
import socket
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._system.changes import HEADER, SetupError, read
from ..placement import claims, entries
from ..placement.devices import Gpu, Node, name_gpus
from . import fit, model, release, servers, unit
from .hub import Hub
from .model import Model
from .release import Release
from .servers import Server


class Planned(NamedTuple):
    server: Server
    model: Model
    layout: fit.Layout
    claim: claims.Claim


def make(asked: Sequence[Server], working: Mapping[str, Release], node: Node, hub: Hub) -> list[Planned]:
    names = [server["name"] for server in asked]
    for name in names:
        path = unit.UNITS / unit.name_of(name)
        if not (read(path) or HEADER).startswith(HEADER):
            raise SetupError(f"{path} is not from this role. Give the server another name, or remove that service.")
    wanted = servers.present(asked)
    for server in wanted:
        entries.check_volumes(server["volumes"], f"The server {server['name']}")
        _check_port(server, working, names)
    held = claims.others([release.claim_key(name) for name in names])
    ours = {bdf for name in names if name in working for bdf in working[name].claim.gpus}
    planned: dict[str, Planned] = {}
    # Servers with named devices first, then running ones: a new server must not push another off its GPUs.
    for server in sorted(wanted, key=lambda each: (not each["devices"], each["name"] not in working)):
        name = server["name"]
        waiting = [each["name"] for each in wanted if each["name"] in working and each["name"] not in (*planned, name)]
        kept = [] if server["devices"] else [working[other].claim for other in waiting]
        old, found = working.get(name), _model(server, working, hub)
        pool, why_few = _pool(server, node, [*held, *kept], ours, old)
        layout = fit.lay_out(server, found, pool, why_few)
        gpus, share = [gpu.bdf for gpu in layout.gpus], bool(server["share"])
        claim = claims.Claim(
            release.claim_key(name), f"the server {name}", gpus, share, server["gpu_memory_utilization"]
        )
        claims.check(claim, held, node)
        _check_idle(server, layout.gpus, ours | {bdf for other in held if other.memory for bdf in other.gpus})
        held.append(claim)
        planned[name] = Planned(server, found, layout, claim)
    return [planned[server["name"]] for server in wanted]


def _model(server: Server, working: Mapping[str, Release], hub: Hub) -> Model:
    """A branch is resolved once, so a push to the hub restarts nothing, and a rerun needs no network."""
    name, revision, kind = server["model"], server["revision"], model.load_format(server["args"] or ())
    if name.startswith("/"):
        return model.from_folder(name, kind)
    for known in (each.model for each in sorted(working.values(), key=lambda each: each.name != server["name"])):
        if known.name == name and revision in (known.revision, known.commit):
            found = known if model.suits(known, kind) else model.from_hub(hub, name, known.commit or revision, kind)
            return found._replace(revision=revision)
    return model.from_hub(hub, name, revision, kind)


def _pool(
    server: Server, node: Node, held: Sequence[claims.Claim], ours: set[str], old: Release | None
) -> tuple[list[Gpu], str]:
    """The GPUs to choose from, the best first, and who has the others."""
    gpus = node.select(server["devices"] or ["all"], f"The server {server['name']}")
    if server["devices"]:
        return gpus, ""
    mine = old.claim.gpus if old else []
    taken = {gpu.bdf: gpu.used_by for gpu in gpus if gpu.used_by and gpu.bdf not in ours}
    for claim in held:
        if claim.memory or not claim.share:
            taken.update({bdf: claim.owner for bdf in claim.gpus if not (claim.share and bdf in mine)})
    pool = [gpu for gpu in gpus if server["share"] or gpu.bdf not in taken]
    pool.sort(key=lambda gpu: (gpu.bdf not in mine, gpu.bdf in taken, -(gpu.vram_bytes or 0), gpu.bdf in ours))
    owners = dict.fromkeys(taken[gpu.bdf] for gpu in gpus if gpu not in pool)
    why = "; ".join(f"{owner} has {name_gpus(gpu for gpu in gpus if taken.get(gpu.bdf) == owner)}" for owner in owners)
    return pool, f" ({why})" if why else ""


def _check_idle(server: Server, gpus: Sequence[Gpu], expected: set[str]) -> None:
    for gpu in gpus:
        if gpu.used_by and gpu.bdf not in expected and not server["share"]:
            raise SetupError(
                f"The server {server['name']} asks for {name_gpus([gpu])}, which is in use by {gpu.used_by}. Wait for "
                "that, give other devices, or allow it with `share: true`."
            )


def _check_port(server: Server, working: Mapping[str, Release], names: Sequence[str]) -> None:
    host, port, who = server["host"], server["port"], f"The server {server['name']}"
    holder = next((each.name for each in working.values() if each.port == port), None)
    if holder and holder not in names:
        raise SetupError(
            f"{who} asks for the port {port}, which the server {holder} has. Give another, or list {holder} with "
            "`state: absent`."
        )
    # Without a record, a unit of ours is one whose first start was cut short. It is stopped before the next.
    interrupted = f" --port={port} " in (read(unit.UNITS / unit.name_of(server["name"])) or "")
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise SetupError(f"{who} cannot listen on {host}: {error.strerror}. Give an address of the node.") from None
        if not holder and not interrupted:
            raise SetupError(
                f"{who} asks for the port {port}, on which another program listens. Give another."
            ) from None
