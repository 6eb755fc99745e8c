"""rdma.routes against the real kernel's routes, rules and ARP, with a new network namespace for each case."""

import json
import subprocess
import sys

import pytest

from tests.lab.system import CHECKOUT, PATH, as_root, install_packages
from tests.sim import write_node

OWN_SUBNETS = [f"10.{n}.0.1/24" for n in range(3)]
FLAT = [f"10.0.0.{n + 1}/16" for n in range(3)]
TO_SWITCH = [f"10.{n}.0.1/31" for n in range(3)]
OWN_IPV6 = [f"fd00:{n}::1/64" for n in range(3)]
FLAT_IPV6 = [f"fd00::{n + 1}/64" for n in range(3)]


def each(command, ports="0 1 2"):
    return f"for n in {ports}; do {command}; done\n"


def sysctl(name, value):
    return each(f"echo {value} > rdma$n/{name}")


def tables(gateway, target="default"):
    return each(f"ip route add {target} via {gateway} dev rdma$n table 10$n")


def rules(ports="0 1 2", match="from 10.$n.0.1"):
    return each(f"ip rule add {match} table 10$n", ports)


FLAT_RULES = each("ip route add 10.0.0.0/16 dev rdma$n table 10$n") + rules(match="from 10.0.0.$((n+1))")
FRONT_END = "ip link add front type veth; ip address add 192.0.2.1/24 dev front; ip link set front up\n"
FRONT_END += "ip route add default via 192.0.2.254\n"
IPV6_TABLES = each("ip -6 route add fd00::/16 via fd00:$n::ffff dev rdma$n table 10$n")
NEXT_HOPS = each("ip nexthop add id 1$n via 10.$n.0.0 dev rdma$n")
IPV6_RULE = "ip -6 rule add from fd00:$n::1 table 10$n"

VALID = {
    "a subnet for each rail": (OWN_SUBNETS, FRONT_END + sysctl("rp_filter", 1)),
    "with tables and rules": (OWN_SUBNETS, FRONT_END + tables("10.$n.0.254") + rules()),
    "rules by interface": (TO_SWITCH, tables("10.$n.0.0") + rules(match="oif rdma$n")),
    "rules for the fabric alone": (TO_SWITCH, tables("10.$n.0.0") + rules(match="from 10.$n.0.1 to 10.0.0.0/8")),
    "metrics and no rules": (TO_SWITCH, FRONT_END + each("ip route add 10.0.0.0/8 via 10.$n.0.0 metric 1$n")),
    "a route for each rail": (TO_SWITCH, FRONT_END + each("ip route add 10.$n.0.0/16 via 10.$n.0.0")),
    "one route by all": (TO_SWITCH, "ip route add 10.0.0.0/8 " + " ".join(f"nexthop via 10.{n}.0.0" for n in range(3))),
    "a group of next hops": (
        TO_SWITCH,
        NEXT_HOPS + "ip nexthop add id 9 group 10/11/12; ip route add 10.0.0.0/8 nhid 9",
    ),
    "a gateway for its own subnet": (OWN_SUBNETS, each("ip route add 10.$n.0.0/25 via 10.$n.0.254")),
    "cables between nodes": ([f"10.{n}.0.1/30" for n in range(3)], FRONT_END),
    "a cloud's lone addresses": (
        [f"10.{n}.0.2/32" for n in range(3)],
        each("ip route add 10.$n.0.1 dev rdma$n; ip route add 10.$n.0.0/24 via 10.$n.0.1"),
    ),
    "one port is also the front end": (OWN_SUBNETS, "ip route add default via 10.0.0.254"),
    "IPv6 with rules": (OWN_IPV6, IPV6_TABLES + each(IPV6_RULE)),
    "IPv6 in one subnet": (FLAT_IPV6, ""),
}
# The last port is the one at fault.
FAULTY = {
    "a lost rule": (OWN_SUBNETS, tables("10.$n.0.254") + rules("0 1"), "warn", "reaches only its own subnet"),
    "a lost rule to a switch": (TO_SWITCH, FRONT_END + tables("10.$n.0.0") + rules("0 1"), "fail", "the rules and"),
    "a rule to another's table": (
        TO_SWITCH, tables("10.$n.0.0") + rules("0 1") + "ip rule add from 10.2.0.1 table 101", "fail", "no other node",
    ),
    "a lost route": (TO_SWITCH, each("ip route add 10.$n.0.0/16 via 10.$n.0.0", "0 1"), "fail", "has no gateway"),
    "a lost IPv6 rule": (OWN_IPV6, IPV6_TABLES + each(IPV6_RULE, "0 1"), "warn", "rules"),
    "IPv6 by another port": (FLAT_IPV6, "ip -6 route del fd00::/64 dev rdma2", "warn", "not by its own rdma2"),
    "IPv6 with no route": (OWN_IPV6, "ip -6 route del fd00:2::/64", "fail", "no route to its own subnet"),
}  # fmt: skip
# In one subnet: the status of the last port, and the interfaces that answer for it.
ARP = {
    "the kernel's defaults": ("", "warn", ["rdma0", "rdma1", "rdma2"]),
    "our settings": (sysctl("arp_ignore", 2) + sysctl("rp_filter", 2), "pass", ["rdma2"]),
    "strict paths": (sysctl("arp_ignore", 2) + sysctl("rp_filter", 1), "fail", []),
    "strict paths with rules": (sysctl("rp_filter", 1) + FLAT_RULES, "pass", ["rdma2"]),
    "the filter": (sysctl("arp_filter", 1), "fail", ["rdma0"]),
    "the filter with rules": (sysctl("arp_filter", 1) + FLAT_RULES, "pass", ["rdma2"]),
}


@pytest.fixture
def run(tmp_path):
    install_packages({"ip": "iproute2"})

    def call(addresses, script, asked=None, faults=()):
        root = write_node(tmp_path, "mi355x_roce", faults)
        environment = ["env", f"PATH={PATH}", f"PYTHONPATH={CHECKOUT}/collections"]
        command = as_root(
            *environment, "unshare", "--net", "--mount", sys.executable, "-B", "-m", "tests.support.routed_node", root
        )
        given = json.dumps([addresses, script, asked])
        done = subprocess.run(command, input=given, capture_output=True, text=True, cwd=CHECKOUT, timeout=120)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return call


@pytest.mark.parametrize("design", VALID)
def test_a_valid_design_passes(run, design):
    findings = run(*VALID[design])["findings"]
    assert [finding["status"] for finding in findings] == ["pass"] * 3, findings


@pytest.mark.parametrize("fault", FAULTY)
def test_the_port_with_a_routing_fault_is_named(run, fault):
    addresses, script, status, words = FAULTY[fault]
    findings = run(addresses, script)["findings"]
    assert [finding["status"] for finding in findings] == ["pass", "pass", status], findings
    assert (findings[2]["subject"], words in findings[2]["summary"]) == ("mlx5_2:1", True)


@pytest.mark.parametrize("settings", ARP)
def test_arp_is_judged_as_the_kernel_answers_it(run, settings):
    script, status, answering = ARP[settings]
    found = run(FLAT, script, asked=2)
    (finding,) = (finding for finding in found["findings"] if finding["subject"] == "mlx5_2:1")
    assert (finding["status"], finding["observed"] or found["arp"], found["arp"]) == (status, answering, answering)


def test_arp_settings_pass_in_a_vm_since_the_hypervisor_may_answer(run):
    findings = run(FLAT, ARP["strict paths"][0], faults=["in_a_vm"])["findings"]
    assert [finding["status"] for finding in findings] == ["pass"] * 3
