"""Six faults among eight hosts. Each returns the hosts' results, and the findings to expect."""

import contextlib
import threading
import time

from . import fabric

FAULT = "/etc/collective-fault"
PATIENCE = 20


@contextlib.contextmanager
def faulty(fault, *hosts):
    for host in hosts:
        host.write(FAULT, fault)
    try:
        yield
    finally:
        for host in hosts:
            host.run(f"rm -f {FAULT} /tmp/collective-fault-struck")


@contextlib.contextmanager
def cut(one, other):
    """Frames between the two go to an address that nobody has, and so vanish without an error."""
    ends = ((one, other), (other, one))
    for host, peer in ends:
        host.run(f"ip neighbour replace {peer.address} lladdr 02:00:00:00:00:99 dev eth0 nud permanent")
    try:
        yield
    finally:
        for host, peer in ends:
            host.run(f"ip neighbour del {peer.address} dev eth0")


def _die(hosts, place, silently):
    """Kill a host in its first all-reduce, and replace it afterwards. With ``silently``, it closes no connection."""
    victim = hosts[place]
    victim.write(FAULT, "hang")

    def cut_the_power():
        victim.run("until [ -e /tmp/collective-fault-struck ]; do sleep 0.1; done")
        if silently:
            victim.run("(sleep 0.3; ip link set eth0 down) >/dev/null 2>&1 &")
            time.sleep(1)
        victim.stop()

    killer = threading.Thread(target=cut_the_power, daemon=True)
    killer.start()
    results, _output = fabric.run(hosts, fabric_patience=PATIENCE)
    killer.join(60)
    (hosts[place],) = fabric.add_hosts(victim.lab, 1)
    return results, {(victim.name, "fabric.node", "fail"): "dropped out"}


def _misbehave(hosts, fault, victims, words):
    with faulty(fault, *victims):
        return fabric.run(hosts)[0], {(host.name, "fabric.node", "fail"): words for host in victims}


def dead_node(hosts, random, silently=True):
    return _die(hosts, random.randrange(1, len(hosts)), silently)


def dead_first_node(hosts, _random):
    return _die(hosts, 0, silently=True)


def slow_node(hosts, random):
    return _misbehave(hosts, "slow", random.sample(hosts, 1), "below the minimum")


def two_slow_nodes(hosts, random):
    return _misbehave(hosts, "slow", random.sample(hosts, 2), "below the minimum")


def wrong_sums(hosts, random):
    return _misbehave(hosts, "wrong", random.sample(hosts, 1), "wrong sums")


def cut_link(hosts, random):
    ends = random.sample(hosts, 2)
    pair = " and ".join(sorted(host.name for host in ends))
    with cut(*ends):
        results, _output = fabric.run(hosts, fabric_all_pairs=True)
    return results, {(host.name, "fabric.link", "fail"): f"{pair} fails" for host in ends}


FAULTS = (slow_node, two_slow_nodes, wrong_sums, cut_link, dead_node, dead_first_node)


def mistakes(results, expected):
    """Findings that are missing, misworded or unexpected. All hosts not blamed must have run one all-reduce."""
    wrong = fabric.mismatches(fabric.complaints(results), expected)
    cleared = set(results) - {host for host, _check, _status in expected}
    for host in cleared:
        together = results[host]["measurements"].get("together")
        if not together or together["nodes"] != len(cleared):
            wrong[host, "together"] = together
    return wrong
