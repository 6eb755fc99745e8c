"""RDMA and the interfaces that a job's ranks connect over."""

from collections.abc import Iterator

from ..._base.findings import Finding, by_hand, by_role, fail, ok, unknown, warn
from ..._base.words import listed, several
from ..._catalog import host as catalog
from ..expectations import UNLIMITED
from ..facts import fabric
from ..facts.network import Port
from .node import Node, amount, check

CABLE = by_hand("node", "Check the cable, the transceivers and the switch port.")
WRONG_NAMES = by_hand("setup", "Correct NCCL_IB_HCA, or load the adapter's driver.")
ADAPTER_GONE = by_hand(
    "node", "Look for the adapter in `lspci` and kernel.log. If it never was there, correct NCCL_IB_HCA."
)
WHO = {"login": "A login", "slurmd": "A job under slurmd", "docker": "A Docker container", "job": "A job step"}
INHERITED_LIMIT = by_hand(
    "setup",
    "A job inherits the limit of the shell that submits it. Give srun and sbatch --propagate=NONE, or raise "
    "`ulimit -l` there. If it stays low, the administrator must raise slurmd's, as the role slurm_gpu does.",
)


@check("rdma.memlock")
def locked_memory(node: Node) -> Iterator[Finding]:
    """On a node with RDMA, a job can lock 32 GiB, or `rocm_expect.memlock`: from a login, under slurmd and in Docker.

    The limits are those of running processes, whatever `limits.conf` says. In a Slurm job, the step's own counts.
    """
    stated, in_use = node.expect.get("memlock"), any(port.active for port in node.fabric)
    if stated is None and not any(port.active for port in node.facts.rdma_ports):
        return
    floor = catalog.MEMLOCK_BYTES if stated is None else stated
    for where, limit in node.host.memlock.items():
        if limit is None:
            yield unknown(where, f"The locked-memory limit of {where} could not be read.", expected=floor)
            continue
        summary = f"{WHO[where]} can lock {amount(limit)}, and {amount(floor)} is needed."
        if limit == UNLIMITED or (floor != UNLIMITED and limit >= floor):
            yield ok(where, summary, observed=limit, expected=floor)
        else:
            # A container can be given its own limit, and a front-end port carries no job.
            judge = fail if where != "docker" and (in_use or stated) else warn
            fix = INHERITED_LIMIT if where == "job" else by_role("node" if where == "slurmd" else "setup", "rdma")
            yield judge(where, summary, fix=fix, observed=limit, expected=floor)


@check("rdma.ports")
def ports_are_up(node: Node) -> Iterator[Finding]:
    """The fabric's ports are active and equally fast, and there are `rocm_expect.rdma_ports` of them.

    The fabric is what `NCCL_IB_HCA` selects, or else the largest set of matching ports. Bonds, the port with the
    default route, and spare ports beyond one for each GPU are left out. `NCCL_IB_DISABLE=1` means no fabric.
    """
    setting, expected = node.facts.variables.get("NCCL_IB_HCA", ""), node.expect.get("rdma_ports")
    active = [port for port in node.fabric if port.active]
    named = [] if setting.startswith("^") else list(fabric.entries(setting))
    exact, ports = "=" if setting.startswith("=") else "", node.facts.rdma_ports
    gone = [entry for entry in named if not any(fabric.selects(exact + entry, p.device, p.port) for p in ports)]
    usual = fabric.mark(ports, node.facts.interfaces, None, len(node.facts.gpus)) if gone else []
    # A name may be a misspelling of a fabric port that the setting leaves out. With none left out, an adapter is lost.
    left_out = any(port.fabric and not fabric.selects(setting, port.device, port.port) for port in usual)
    for entry in gone:
        summary = f"NCCL_IB_HCA names {entry}, and the node has no such port. It has {listed(ports, 8) or 'none'}."
        yield fail(entry, summary, fix=WRONG_NAMES if left_out else ADAPTER_GONE, observed=setting)
    if expected and len(active) < expected:
        summary = f"The fabric has {several(len(active), 'active port')}, and {expected} are expected."
        yield fail(None, summary, fix=CABLE, observed=len(active), expected=expected)
    for port in node.fabric:
        if port.active:
            yield _rate(node, port, active)
        elif port.state is None:
            yield unknown(port, f"The state of {port} could not be read.")
        elif expected is None or len(active) < expected:
            # Where at least half are down and nobody asked for them, they may never have been cabled.
            meant = setting or expected or 2 * len(active) > len(node.fabric)
            fix = by_hand("node", "Start the subnet manager.") if port.state == "INIT" else CABLE
            fix = fix if meant else fix.after("If it is spare, set rocm_expect.rdma_ports.")
            summary = f"{port} is {port.state} ({port.physical_state})."
            yield (fail if meant else warn)(port, summary, fix=fix, observed=port.state, expected="ACTIVE")


def _rate(node: Node, port: Port, active: list[Port]) -> Finding:
    rates = [other.rate_gbit_s or 0 for other in active if other.adapter == port.adapter]
    stated = node.expect.get("rdma_rate_gbit_s")
    floor = stated or max(rates)
    if port.rate_gbit_s is None:
        return unknown(port, f"The rate of {port} could not be read.")
    if port.rate_gbit_s >= floor:
        return ok(port, f"It is active at {port.rate_gbit_s:g} Gb/s.", observed=port.rate_gbit_s, expected=floor)
    summary = f"{port} runs at {port.rate_gbit_s:g} Gb/s, {'not' if stated else 'and matching ports at'} {floor:g}."
    judge = fail if stated or 2 * rates.count(floor) > len(rates) else warn
    return judge(port, summary, fix=CABLE, observed=port.rate_gbit_s, expected=floor)


@check("rdma.gid")
def roce_addresses(node: Node) -> Iterator[Finding]:
    """Each RoCE port of the fabric has a routable RoCE v2 address, and `NCCL_IB_GID_INDEX`, if set, points at one."""
    setting = node.facts.variables.get("NCCL_IB_GID_INDEX", "-1")
    ports = [port for port in node.fabric if port.active and port.link_layer == "Ethernet"]
    usable = {
        str(port): [gid.slot for gid in port.gids or () if gid.version == 2 and gid.kind != "link-local"]
        for port in ports
    }
    for port in ports:
        slots = usable[str(port)]
        if port.gids is None:
            yield unknown(port, f"The GID table of {port} could not be read.")
        elif not slots:
            # Link-local addresses do work on a flat network, if that is what every port has.
            judge = fail if any(usable.values()) or not port.gids else warn
            fix = by_hand("node", f"Give {port.interface or 'its interface'} an IP address.")
            yield judge(port, f"{port} has no routable RoCE v2 address.", fix=fix)
        elif setting != "-1" and setting not in map(str, slots):
            summary = f"NCCL_IB_GID_INDEX is {setting}, which on {port} is not a routable RoCE v2 address."
            fix = by_hand("setup", f"Set NCCL_IB_GID_INDEX={slots[0]}, or unset it.")
            yield fail(port, summary, fix=fix, observed=setting, expected=slots[0])
        else:
            yield ok(port, f"Its RoCE v2 address has the index {slots[0]}.", observed=slots[0])


@check("net.interface")
def socket_interfaces(node: Node) -> Iterator[Finding]:
    """`NCCL_SOCKET_IFNAME` and `GLOO_SOCKET_IFNAME` select an interface that is up and has an address."""
    for name in ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"):
        setting = node.facts.variables.get(name)
        if not setting:
            continue
        rule = setting if name.startswith("NCCL") else f"={setting}"  # gloo takes whole names only
        chosen = [interface for interface in node.facts.interfaces if fabric.selects(rule, interface.name)]
        working = [interface.name for interface in chosen if interface.works]
        if not node.facts.interfaces:
            yield unknown(name, "The network interfaces could not be read.")
        elif not working:
            others = listed(i.name for i in node.facts.interfaces if i.works and i.name != "lo")
            problem = "selects only interfaces that are down or have no address" if chosen else "matches no interface"
            fix = by_hand("setup", f"Set it to one that works: {others or 'none does'}.")
            yield fail(name, f"{name}={setting} {problem}.", fix=fix)
        elif working == ["lo"]:
            fix = by_hand("setup", "Name a real interface.")
            yield warn(name, f"{name} selects the loopback, which no other node reaches.", fix=fix)
        else:
            yield ok(name, f"It selects {listed(working)}.", observed=working)


@check("net.interface")
def packet_size(node: Node) -> Iterator[Finding]:
    """The fabric's RoCE interfaces all have the same MTU, which is at least `rocm_expect.mtu`.

    With no RoCE, that minimum applies to the interfaces that `NCCL_SOCKET_IFNAME` selects.
    """
    stated, setting = node.expect.get("mtu"), node.facts.variables.get("NCCL_SOCKET_IFNAME")
    names = {port.interface for port in node.fabric if port.active and port.link_layer == "Ethernet"}
    if stated and setting and not names:
        names = {i.name for i in node.facts.interfaces if fabric.selects(setting, i.name) and i.works}
    sizes = {i.name: i.mtu for i in node.facts.interfaces if i.name in names and i.mtu}
    floor = stated or max(sizes.values(), default=0)
    if stated and not sizes:
        yield unknown(None, "There is no RoCE port or NCCL_SOCKET_IFNAME to check the MTU of.", expected=stated)
    for name, mtu in sizes.items():
        if mtu < floor:
            summary = f"{name} has an MTU of {mtu}, {'not' if stated else 'and other fabric interfaces'} {floor}."
            fix = by_hand("node", f"Set its MTU to {floor} in the node's network configuration.")
            yield (fail if stated else warn)(name, summary, fix=fix, observed=mtu, expected=floor)
        else:
            yield ok(name, f"Its MTU is {mtu}.", observed=mtu, expected=floor)
