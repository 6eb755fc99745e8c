"""A routed fabric of lab hosts: RoCE nodes, leaves and a spine. Each runs the real lldpd, and TBF shapes every cable.

All eight ports of a node go to its leaf. Each cable is a subnet of its own, and the jobs use the first port.
"""

import contextlib
import ipaddress
import json
from collections import defaultdict
from typing import NamedTuple

from tests.lab import SETTINGS
from tests.lab.play import playbook

from . import fabric
from .processes import wait_for

PORTS = 8
SPINE = "spine"
# Low enough that a busy machine still saturates a healthy cable. On the CPU, slow means under a fifth of the others.
HEALTHY_MBIT, UPLINK_MBIT, SLOW_MBIT = 400, 1600, 32
LLDPD = ("lldpd",)
PREPARE = [
    "usermod -aG adm,render,video ops",  # adm may ask lldpd
    "echo 'ops - memlock 8192' >/etc/security/limits.d/rdma.conf",
    "mkdir -p /etc/gpuops; echo NCCL_SOCKET_IFNAME=rdma0 >/etc/gpuops/fabric.env",
]
# A running lldpd can miss an interface that is deleted and made anew.
RESTART_LLDPD = [
    "if old=$(cat /run/lldpd.pid); then kill $old; timeout 30 tail -s 0.1 --pid $old -f /dev/null; fi",
    "lldpd </dev/null >/dev/null 2>&1",
]
KERNELS = ("torch.*", "compute.*", "memory.*", "link.*", "collective.*", "gpu.throttle")
GATE = {
    **SETTINGS,
    "rocm_level": "standard",
    "validate_devices": ["cpu"],
    "validate_python": fabric.PYTHON,
    # The hosts have no engine, no sysctl and no real RDMA. The kernels would take a third of the time.
    "validate_skip": ["container.engine", "host.tuning", "rdma.bandwidth", *KERNELS],
}


class Cable(NamedTuple):
    """From a node up to a leaf, or from a leaf up to the spine."""

    lower: str
    interface: str
    upper: str
    socket: str
    subnet: str  # its first three numbers; the upper end is .1 and the lower .2
    mbit: int

    @property
    def ends(self):
        return (self.lower, self.interface), (self.upper, self.socket)


class LeafSpine:
    def __init__(self, lab, count=8, leaves=3):
        """Nodes go to the leaves by turns, so the inventory's order tells nothing."""
        self.lab = lab
        self.nodes = fabric.add_hosts(lab, count, profile="mi355x_roce", packages=LLDPD)
        self.leaves = [f"leaf{number}" for number in range(1, leaves + 1)]
        self.switches = [lab.add(name, profile=None, packages=LLDPD, forwards=True) for name in (*self.leaves, SPINE)]
        self.ids = {switch.name: f"chassis-{number}" for number, switch in enumerate(self.switches, 1)}
        self.leaf_of = {node.name: self.leaves[place % leaves] for place, node in enumerate(self.nodes)}
        self.uplinks = {
            leaf: Cable(leaf, "uplink", SPINE, f"swp{number}", f"10.99.{number}", UPLINK_MBIT)
            for number, leaf in enumerate(self.leaves, 1)
        }
        self.cables = {
            (name, port): Cable(
                name,
                f"rdma{port}",
                leaf,
                f"swp{place // leaves * PORTS + port + 1}",
                f"10.10{port}.{place}",
                HEALTHY_MBIT,
            )
            for place, (name, leaf) in enumerate(self.leaf_of.items())
            for port in range(PORTS)
        }
        for (name, port), cable in self.cables.items():
            gid = ipaddress.ip_address(f"::ffff:{cable.subnet}.2").packed.hex(":", 2)
            for slot in (2, 3):
                (lab.hosts[name].node / f"sys/class/infiniband/mlx5_{port}/ports/1/gids/{slot}").write_text(f"{gid}\n")
        self._run({name: self._configure_lldpd(name) for name in (*self.leaf_of, *self.ids)})
        self._run(dict.fromkeys(self.leaf_of, PREPARE))
        self._plug([*self.uplinks.values(), *self.cables.values()])

    def under(self, leaf):
        return [name for name, own in self.leaf_of.items() if own == leaf]

    def _run(self, scripts):
        def run(name):
            self.lab.hosts[name].run("sh -e", stdin="\n".join(scripts[name]))

        fabric.on_all(scripts, run)

    def _configure_lldpd(self, name):
        settings = ["system interface pattern *,!eth0", "lldp tx-interval 2", "lldp tx-hold 100"]
        if name in self.ids:
            settings += ["lldp portidsubtype ifname", f"system chassisid {self.ids[name]}"]
        return [f"echo 'configure {setting}' >>/etc/lldpd.conf" for setting in settings]

    def _plug(self, cables):
        """The routes follow a cable to whichever leaf it goes to, as they do with BGP on the hosts."""
        self.lab.connect([[*lower, *upper] for lower, upper in (cable.ends for cable in cables)])
        scripts = defaultdict(list)
        for cable in cables:
            for (name, interface), last in zip(cable.ends, (2, 1), strict=True):
                scripts[name] += [
                    f"ip link set {interface} mtu 9000 up",
                    f"ip address add {cable.subnet}.{last}/24 dev {interface}",
                    _shaping(interface, cable.mbit),
                ]
            if cable.upper == SPINE:
                scripts[cable.lower].append(f"ip route add default via {cable.subnet}.1")
            else:
                rail = cable.subnet.rpartition(".")[0]
                scripts[cable.lower].append(f"ip route add {rail}.0.0/16 via {cable.subnet}.1")
                scripts[SPINE].append(f"ip route replace {cable.subnet}.0/24 via {self.uplinks[cable.upper].subnet}.2")
        self._run({name: [*lines, *RESTART_LLDPD] for name, lines in scripts.items()})
        wait_for(lambda: all(fabric.on_all(self.nodes, _has_all_lldp_neighbours)), 60)

    def _replace(self, old, new):
        scripts = defaultdict(list)
        for cable in old:
            scripts[cable.lower].append(f"ip link delete {cable.interface}")
        self._run(scripts)
        self._plug(new)

    @contextlib.contextmanager
    def swapped(self, one, other):
        """Swap the switch ends of two cables."""
        crossed = [a._replace(upper=b.upper, socket=b.socket) for a, b in ((one, other), (other, one))]
        self._replace([one, other], crossed)
        try:
            yield
        finally:
            self._replace(crossed, [one, other])

    def _shape(self, cables, mbit=None):
        scripts = defaultdict(list)
        for cable in cables:
            for name, interface in cable.ends:
                scripts[name].append(_shaping(interface, mbit or cable.mbit))
        self._run(scripts)

    @contextlib.contextmanager
    def slowed(self, cables):
        self._shape(cables, SLOW_MBIT)
        try:
            yield
        finally:
            self._shape(cables)

    def validate(self, folder):
        """Run validate with a new ledger and this new report folder. Returns the report's hosts."""
        places = {"rocm_report_dir": folder, "validate_history_dir": folder.with_suffix(".ledger")}
        run = playbook("playbooks/validate.yml", self.nodes, **GATE, **places)
        assert (folder / "report.json").exists(), run
        return json.loads((folder / "report.json").read_text())["hosts"]


def _has_all_lldp_neighbours(node):
    return node.run("lldpcli -f keyvalue show neighbors").stdout.count(".chassis.name=") == PORTS


def _shaping(interface, mbit):
    """The queue holds a whole all-reduce, so nothing is dropped."""
    return f"tc qdisc replace dev {interface} root tbf rate {mbit}mbit burst 96kb limit 4mb"
