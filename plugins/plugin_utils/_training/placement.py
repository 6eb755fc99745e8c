"""Which nodes a job runs on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...module_utils._base.errors import InputError
from ...module_utils._base.findings import STATUSES
from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import several
from ...module_utils._catalog.gpus import VISIBILITY
from ...module_utils._measure.fabric import address
from .._gate.fleet import leaves
from .hosts import Host


class Node(NamedTuple):
    host: Host
    model: str | None
    gpus: int  # the ranks that it gets
    address: str | None

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def ready(self) -> Mapping[str, Any]:
        return self.host.ready


def obstacles(hosts: Sequence[Host]) -> dict[str, str]:
    """Why hosts cannot take the job, however fit they are."""
    found = {}
    for host in hosts:
        shares = host.settings["train_launcher"] in ("slurm", "kubernetes") or _visible(host.settings)
        if not host.reached:
            found[host.name] = host.trouble
        elif host.ready["lack"]:
            found[host.name] = host.ready["lack"]
        elif host.ready["busy_with"] and not shares:
            found[host.name] = f"The job {host.ready['busy_with'][0]} runs on it."
    return found


def reasons(left_out: Mapping[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    return [f"{fold_hosts(names)}: {reason}" for reason, names in by_reason.items()]


def require_enough(usable: int, wanted: int | None, left_out: Mapping[str, str]) -> None:
    if usable < (wanted or 1):
        first = f"Nothing was started: the job needs {several(wanted or 1, 'node')}, and {usable} can take it."
        advice = [] if left_out else ["Lower train_nodes, or add hosts to the inventory."]
        raise InputError("\n".join([first, *reasons(left_out), *advice]))


def choose(hosts: Sequence[Host], validated: Mapping[str, Mapping[str, Any]]) -> tuple[list[Node], dict[str, str]]:
    """The largest set of similar nodes that can take the job, in the inventory's order; and why the others cannot."""
    left_out, groups = obstacles(hosts), defaultdict(list)
    for host in (host for host in hosts if host.name not in left_out):
        try:
            if not validated[host.name]["fit"]:
                raise InputError(_why_unfit(validated[host.name]))
            node = _node(host, validated[host.name])
        except InputError as error:
            left_out[host.name] = str(error)
        else:
            groups[_traits(node)].append(node)
    chosen = max(groups.values(), key=lambda nodes: (len(nodes), nodes[0].gpus), default=[])
    for node in (node for nodes in groups.values() if nodes is not chosen for node in nodes):
        own, usual = _traits(node), _traits(chosen[0])
        what, value = next(pair for pair in own if pair not in usual)
        left_out[node.name] = f"Its {what} is {value}, and that of {chosen[0].name} is {dict(usual)[what]}."
    return chosen, left_out


def by_leaf(
    nodes: Sequence[Node], validated: Mapping[str, Mapping[str, Any]], wanted: int | None, before: Sequence[str] = ()
) -> list[Node]:
    """The nodes, ordered so that the first ``wanted`` are under as few leaf switches as possible.

    Those that share a leaf with the nodes ``before`` come first.
    """
    rest, order = leaves.groups({node.name: validated[node.name]["facts"] for node in nodes}), list[str]()
    had = set(before)

    def merit(group: leaves.Group) -> tuple[int, int, int]:
        lacking = max(0, (wanted or 0) - len(order))
        return len(had.intersection(group.nodes)), min(len(group.nodes), lacking), min(len(group.exact), lacking)

    while rest:
        rest.remove(best := max(rest, key=merit))
        order += sorted(best.nodes, key=lambda name: bool(wanted) and name not in best.exact)
    places = {name: place for place, name in enumerate(order)}
    return sorted(nodes, key=lambda node: places.get(node.name, len(places)))


def _why_unfit(validated: Mapping[str, Any]) -> str:
    """The node's worst finding. The job's record keeps it, since the gate's own summary may be gone by then."""
    counted = [each for each in validated["findings"] if "waiver" not in each]
    worst = max(counted, key=lambda each: STATUSES.index(each["status"]))
    return f"It is not fit: {worst['check']}: {worst['summary']}"


def _traits(node: Node) -> tuple[tuple[str, Any], ...]:
    traits = {
        "GPU model": node.model,
        "GPU count": node.gpus,
        "image": (node.ready.get("image_id") or "none")[:12],
        "Primus commit": (node.ready.get("commit") or "none")[:12],
    }
    if node.host.settings["train_launcher"] == "slurm":  # one command serves all
        traits["job folder"] = node.host.answer["work"]
    return tuple(traits.items())


def _visible(settings: Mapping[str, Any]) -> list[int]:
    return [len(value.split(",")) for name, value in settings["train_env"].items() if name in VISIBILITY and value]


def _node(host: Host, validated: Mapping[str, Any]) -> Node:
    """``validated`` is the host's entry in report.json."""
    settings, facts = host.settings, validated["facts"]
    if (facts.get("slurm") or {}).get("jobs") and settings["train_launcher"] != "slurm":  # gpu.idle may be skipped
        raise InputError("Slurm has given it to a job.")
    gpus = [gpu for gpu in facts["gpus"] if gpu["partitions"]]
    there = min([sum(len(gpu["partitions"]) for gpu in gpus), *_visible(settings)])
    ranks = settings["train_gpus"] or there or len(validated["measurements"].get("kernels", {}).get("gpus", ()))
    if not ranks:
        raise InputError("It shows no GPU. Set train_gpus to the number of ranks that it should run.")
    if ranks > there > 0:
        raise InputError(f"It has {several(there, 'GPU')} for the job, and train_gpus is {ranks}.")
    interface = {**host.ready["fabric_env"], **settings["train_env"]}.get("NCCL_SOCKET_IFNAME")
    place = address.choose(host.ready["addresses"], facts["interfaces"], interface, settings["fabric_address"])
    models = sorted({gpu["model"] or gpu["device_id"] for gpu in gpus})
    return Node(host, " and ".join(models) or None, ranks, place[1] if place else None)
