"""accept.json: each node's rows, who has signed which, and whether the delivery is accepted."""

from collections.abc import Mapping, Sequence
from typing import Any

from ....module_utils._base import files
from ....module_utils._base.errors import InputError, suggest
from ....module_utils._node.policy import names_host
from ..._gate.fleet import profile
from ..._settings.values import host_names
from . import rows
from .row import FAIL, NOT_RUN, PASS, Row

SIGNATURE_KEYS = ("step", "hosts", "by", "note")
EXAMPLE = "{step: bios, by: the person who checked, note: as in the maker's sheet}"


def check_ids(given: Sequence[str], name: str) -> None:
    known = rows.ids()
    for row_id in given:
        if row_id not in known:
            raise InputError(f"{name} names the step {row_id!r}, and there is none. {suggest(row_id, known)}")


def signatures(entries: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Parse the entries of accept_signed."""
    found = []
    for entry in entries:
        for key in entry.keys() - set(SIGNATURE_KEYS):
            raise InputError(f"accept_signed has the unknown key {key!r}. {suggest(key, SIGNATURE_KEYS)}")
        steps, hosts = _names(entry.get("step")), host_names(entry.get("hosts"), "accept_signed")
        if not steps or not str(entry.get("by") or "").strip():
            raise InputError(f"accept_signed has an entry with no step, or no by. Write {EXAMPLE}.")
        check_ids(steps, "accept_signed")
        found.append({"steps": steps, "hosts": hosts, "by": str(entry["by"]), "note": str(entry.get("note") or "")})
    return found


def _names(given: Any) -> list[str]:
    return list(map(str, given)) if isinstance(given, list) else str(given or "").replace(",", " ").split()


def _sign(row: Row, host: str, signed: Sequence[Mapping[str, Any]]) -> None:
    """A failure is signed away only for a host that is named in full, so that no general entry hides one."""
    for entry in signed:
        covers = host in entry["hosts"] or (
            row["status"] != FAIL and (not entry["hosts"] or any(names_host(name, host) for name in entry["hosts"]))
        )
        if row["id"] in entry["steps"] and row["status"] != PASS and covers:
            row["signed"] = {"by": entry["by"], "note": entry["note"]}


def is_open(row: Mapping[str, Any]) -> bool:
    """Whether the row keeps the node from being accepted."""
    return not row["signed"] and (row["status"] == FAIL or (row["required"] and row["status"] != PASS))


def of_node(name: str, node: rows.Node, signed: Sequence[Mapping[str, Any]], read_at: str) -> dict[str, Any]:
    own, facts = rows.of(node, read_at), node.host["facts"]
    for row in own:
        _sign(row, name, signed)
    statuses = {row["status"] for row in own if is_open(row)}
    has_failed = FAIL in statuses or (not node.host["fit"] and any(row["status"] == FAIL for row in own))
    return {
        "verdict": "failed" if has_failed else "incomplete" if statuses or not node.host["fit"] else "accepted",
        "fit": node.host["fit"],  # no signature makes up for that
        "signed_unrun": [row["id"] for row in own if row["signed"] and row["status"] == NOT_RUN],
        "labels": node.host["labels"],
        "product": facts.get("host", {}).get("product"),
        "gpus": [{key: gpu[key] for key in ("bdf", "model", "serial", "vbios")} for gpu in facts.get("gpus", ())],
        "versions": profile.of(facts, {})["traits"] if facts else {},
        "rows": own,
        "bundle": None,
        "ticket": None,
    }


def document(nodes: Mapping[str, Mapping[str, Any]], profiles: Sequence[str], made: str) -> dict[str, Any]:
    accepted = all(node["verdict"] == "accepted" for node in nodes.values())
    return {
        "format": files.FORMAT,
        "made": made,
        "profile": " and ".join(profiles),
        "accepted": accepted,
        "nodes": nodes,
    }
