"""A lab Slurm that looks after itself: the role's health check and prolog, one shared ledger, and stand-in reboots."""

import contextlib
import json
import shlex

from tests.lab.play import Run
from tests.sim.faults import TIMEOUT
from tests.sim.files import UPTIME_S

from . import rocm_stand_in
from .ansible import ansible
from .cluster import LAST, cluster
from .tuning import give_grub

CHECK = "/usr/local/sbin/gpuops-node-check"
HANG = f"[{UPTIME_S - 60}.000000] {TIMEOUT.format(gpu=LAST)}\n"
WRONG = {"do": "wrong", "in": "exact", "on": LAST, "unit": 0}
KILLED = "/var/lib/standin/killed"  # the job steps that a real reboot would have ended
AT_BOOT = f"pgrep -ax slurmstepd >> {KILLED}; echo '[1.000000] Linux version 6.8.0' > /root/kern.log"
SETTINGS = {
    "rocm_expect": {"memlock": "64KiB"},
    "rdma_memlock": "8MiB",
    "rdma_nofile": 16384,
    "validate_skip": ["rdma.bandwidth", "rdma.gpu_direct", "rccl.*", "container.*"],
    "fabric_checks": False,
    "slurm_gpu_drain": True,
    "slurm_gpu_drain_host": "login",
    "slurm_gpu_drain_share": 1,
    "slurm_gpu_gres": False,
    "slurm_gpu_interval": 10,
    "repair_share": "100%",
}


class Site:
    def __init__(self, slurm, variables):
        self.slurm, self.nodes, lab = slurm, slurm.nodes, slurm.controller.lab
        self.shared, self.told = lab.shared, lab.folder / "told"
        self.ledger = self.shared / "ledger"
        self.told.touch()
        own = {"validate_history_dir": str(self.ledger), "validate_notify": f"(cat; echo) >> {self.told}"}
        text = lab.inventory(lab.folder / "cluster", slurm.nodes, **{**SETTINGS, **own, **variables}).read_text()
        login = f"[slurm_hosts]\nlogin ansible_ssh_common_args='-F {lab.ssh_config}'\n"
        self.inventory = lab.folder / "cluster"
        self.inventory.write_text(f"{text.replace('[gpu_nodes:vars]', '[all:vars]')}\n{login}")

    def words(self, name, *flags, **variables):
        given = json.dumps({"rocm_report_dir": str(self.inventory.with_name(f"report-{name}")), **variables})
        return [f"playbooks/{name}.yml", "-i", str(self.inventory), "-e", given, *flags]

    def play(self, name, *flags, **variables):
        return Run(ansible("ansible-playbook", *self.words(name, *flags, **variables), timeout=1200))

    def status(self):
        self.play("status").passed()
        found = json.loads(self.inventory.with_name("report-status").joinpath("status.json").read_text())
        return {node["name"]: node for node in found["nodes"]}

    def changes(self):
        """Every change that was sent to validate_notify."""
        return [change for line in self.told.read_text().splitlines() for change in json.loads(line)["changes"]]

    def health_check(self, node):
        """Run the health check as slurmd starts it."""
        return node.run(f"env -i SLURMD_NODENAME={node.name} {CHECK}", check=False)

    def update(self, node, state, reason=""):
        words = ["scontrol", "update", f"nodename={node.name}", f"state={state}", *[f"reason={reason}"] * bool(reason)]
        self.slurm.run(shlex.join(words), user="root")


def plant(node, *faults):
    """Plant faults in the node's stand-in ROCm. With no faults, the node is healthy again."""
    node.write(rocm_stand_in.SETTINGS_FILE, rocm_stand_in.settings(*faults))


@contextlib.contextmanager
def site(count, slurm_conf=(), **variables):
    conf = {"AuthInfo": "cred_expire=5", "MinJobAge": "86400", **dict(slurm_conf)}  # a requeued job waits that long
    with cluster(count, mounts={rocm_stand_in.prefix(): "/opt/rocm"}, **conf) as slurm:
        for node in slurm.nodes:
            node.run("cp /var/log/kern.log /root/kern.log && mount --bind /root/kern.log /var/log/kern.log")
            give_grub(node, AT_BOOT)
        made = Site(slurm, variables)
        made.play("slurm").passed()
        yield made
