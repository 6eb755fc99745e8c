"""Mistakes in an inventory that Ansible lets pass."""

import codecs
import contextlib
import difflib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ansible import constants

from ...module_utils._base.errors import InputError

MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
RESAVE = "starts with a byte order mark, which Ansible cannot read in an INI file. Save it as plain UTF-8."


def sources(manager: Any, hosts: Iterable[str]) -> dict[str, str]:
    """Each host's ``source``, without the cost of gathering all its variables. Ansible's own localhost has none."""
    return {name: source(manager.hosts[name].vars) for name in hosts if name in manager.hosts}


def source(variables: Mapping[str, Any]) -> str:
    """The inventory that a host is from: a file's real path, or a list of hosts as it was typed."""
    given = str(variables.get("inventory_file") or "")
    return os.path.realpath(given) if os.path.exists(given) else given


def require_pattern(pattern: Any, targeted: Collection[str]) -> None:
    """``targeted`` is the play's own list of patterns."""
    wanted = pattern if isinstance(pattern, list) else [pattern]
    if all(each in targeted for each in wanted):
        return
    if "localhost" in targeted:
        raise InputError(f"rocm_hosts is {pattern!r}, which matches no host. Check it, and the path after -i.")
    raise InputError(
        f"rocm_hosts is {pattern!r} in the inventory, and Ansible chooses a play's hosts before it reads that. "
        "Give it with -e, or list the hosts in the group gpu_nodes."
    )


def require_hosts(variables: Mapping[str, Any]) -> None:
    groups = variables["groups"]
    if groups.get("gpu_nodes", groups["all"]):
        return
    for path in variables.get("ansible_inventory_sources", []):
        with contextlib.suppress(OSError), open(path, "rb") as stream:
            if stream.read(3).startswith(MARKS) and not groups["all"]:
                raise InputError(f"The inventory {path} {RESAVE}")
    where = "The group gpu_nodes" if "gpu_nodes" in groups else "The inventory"
    raise InputError(f"{where} has no hosts. Check the path after -i; inventories/ has examples.")


def require_whole(manager: Any) -> None:
    """At a bad line Ansible warns, and goes on with the hosts above it. ``manager`` is its InventoryManager."""
    whole = set(manager._inventory.processed_sources)
    given = [path for path in manager._sources if not os.path.isdir(path) and path not in constants.DEFAULT_HOST_LIST]
    begun = [host.vars.get("inventory_file") for host in manager.hosts.values()]
    for path in dict.fromkeys([*given, *begun]):
        if path and path not in whole and os.path.abspath(path) not in whole:
            raise InputError(
                f"Ansible could not read all of the inventory {path}, so hosts may be missing. "
                "Its warning above names the line. Correct that, and run again."
            )


def check_host_name(variables: Mapping[str, Any]) -> None:
    if variables.get("inventory_hostname", "").startswith("\ufeff"):
        raise InputError(f"The inventory {variables.get('inventory_file')} {RESAVE}")


def ignored(names: Collection[str], known: Collection[str], roles: Collection[str]) -> Iterator[str]:
    """A warning for each variable that was most likely meant for us, and has no effect."""
    starts = {name[:4] for name in known}
    for name in names:
        if name in known or name[:4].lower() not in starts:
            continue
        if (role := name.removesuffix("_state")) != name and role in roles:
            yield f"gpuops.rocm has no variable {name}, so it has no effect: the role {role} cannot undo its work."
        else:
            for meant in difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.9):
                yield f"gpuops.rocm has no variable {name}. Did you mean {meant}?"
