"""Fleets of simulated nodes with their switches. A cabling lists, port by port, the id of each switch."""

import copy

from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import by_hand, fail, warn

from . import ledger, reports


def rails(groups, size, ports=8):
    """Rail-optimized: each group of nodes has a leaf for each port."""
    return [[f"g{group}r{port}" for port in range(ports)] for group in range(groups) for _node in range(size)]


def racks(groups, size, ports=8, leaves=1):
    """Each group's ports go to its one leaf, or by turns to its several."""
    return [[f"g{group}r{port % leaves}" for port in range(ports)] for group in range(groups) for _node in range(size)]


def swapped(cablings, first, second):
    """Swap two cables. Each is given as a node's number, from 1, and a port's number, from 0."""
    found = copy.deepcopy(cablings)
    (a, i), (b, j) = first, second
    found[a - 1][i], found[b - 1][j] = found[b - 1][j], found[a - 1][i]
    return found


def switch(switch_id, port, spines=()):
    uplinks = [{"port": str(33 + number), "id": spine, "switch": spine} for number, spine in enumerate(spines)]
    return {"id": switch_id, "name": f"leaf-{switch_id}", "port": f"swp{port}", "uplinks": uplinks}


def facts(cabling, number=1, spines=()):
    """A node's port and switch facts. In place of an id, None is a port with no neighbour, and ``a+b`` a bond."""
    ports = [{"device": f"mlx5_{place}", "port": 1, "fabric": True} for place in range(len(cabling))]
    found = {}
    for place, ids in enumerate(cabling):
        if ids:
            first, *also = (switch(each, number, spines) for each in ids.split("+"))
            found[f"mlx5_{place}:1"] = {**first, "also": also} if also else first
    return {"rdma_ports": ports, "variables": {}, "switches": found}


def nodes(cablings):
    """The stages of the hosts n1, n2 and so on, for ``ledger.Gate.run``."""
    found = {}
    for number, cabling in enumerate(cablings, 1):
        stages = found[f"n{number}"] = ledger.node(f"machine{number}")
        own = stages["node"]["facts"]
        own["rdma_ports"] = own["rdma_ports"][: len(cabling)]
        ends = facts(cabling, number)["switches"]
        own["switches"] = {
            f"{port['device']}:1": ends[key]
            for place, port in enumerate(own["rdma_ports"])
            if (key := f"mlx5_{place}:1") in ends
        }
    return found


def guid(node, port):
    """A port's GUID, as sysfs writes it. Nodes are numbered from 1."""
    return f"a088:c203:{node:04x}:{2 * port:04x}"


def ibsim_network(cablings, spines=2, name=str):
    """A file for ibsim, with every leaf on every spine. Switches get their GUIDs in order, from 0x1000."""
    cables = {leaf: [] for cabling in cablings for leaf in cabling}
    records = []
    for node, cabling in enumerate(cablings, 1):
        for port, leaf in enumerate(cabling):
            adapter = f"n{node} mlx5_{port}"
            cables[leaf].append(f'"{adapter}"[1]')
            head = f'caguid=0x{guid(node, port).replace(":", "")}\nHca 1 "{adapter}"'
            records.append(f'{head}\n[1] "{leaf}"[{len(cables[leaf])}]')
    lines = {leaf: [f"[{port}] {end}" for port, end in enumerate(ends, 1)] for leaf, ends in cables.items()}
    for spine in range(spines):
        for place, leaf in enumerate(cables, 1):
            lines[leaf].append(f'[{33 + spine}] "spine{spine}"[{place}]')
            lines.setdefault(f"spine{spine}", []).append(f'[{place}] "{leaf}"[{33 + spine}]')
    for number, (key, own) in enumerate(lines.items(), 0x1000):
        records.append("\n".join([f"switchguid={number:#x}", f'Switch 40 "{key}" # "{name(key)}"', *own]))
    return "\n\n".join(records) + "\n"


def troubled(cablings, spines=()):
    """A report whose first group has each kind of fault that the page draws. It needs four nodes."""
    hosts = {f"node{number:04}": reports.host(seed=number) for number in range(1, len(cablings) + 1)}
    for number, (host, cabling) in enumerate(zip(hosts.values(), cablings, strict=True), 1):
        host["facts"].update(facts(cabling, number, spines))
    fix = by_hand("link", "Look at it.")
    for number, check, found in [
        (0, "fabric.cabling", warn("mlx5_0:1", "It leads to another leaf.", fix=fix)),
        (1, "rdma.bandwidth", fail("mlx5_1:1 node0002 <-> node0003", "A write is slow.", fix=fix)),
        (2, "fabric.node", fail(None, "Its all-reduce is slow.", fix=fix)),
        *((n, "fabric.switch", fail(f"switch {cablings[3][-1]}", "The leaf is slow.", fix=fix)) for n in range(4)),
        *((n, "fabric.switch", fail(f"uplink {cablings[3][0]}", "Its uplinks are slow.", fix=fix)) for n in range(4)),
    ]:
        list(hosts.values())[number]["findings"].append(reports.finding(check, found))
    return reports.report(hosts)
