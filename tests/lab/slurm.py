"""A small real Slurm on lab hosts: munge, slurmctld and slurmd.

    login, node = lab.add("login", profile=None), lab.add("node01")
    slurm = Slurm(login, [node]).start()
    slurm.run("srun --gres=gpu:2 hostname")
    slurm.batch("#!/bin/sh\\nsrun hostname\\n", "--nodes=1").output

Nothing is confined, since a cgroup would change the machine. Hosts share only ``lab.shared``: a batch job's output
lies on its first node. Every host can submit, and the controller may be one of the nodes.
"""

import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from .lab import USER
from .waiting import await_on

PARTITION = "gpu"
# Hosts that Lab.add gave these packages start sooner.
CONTROLLER, NODE = ("slurm-client", "slurmctld"), ("slurm-client", "slurmd")
SETTINGS = {
    "ClusterName": "lab",
    "SlurmUser": "slurm",
    "StateSaveLocation": "/var/lib/slurm/slurmctld",
    "SlurmdSpoolDir": "/var/lib/slurm/slurmd",
    "SlurmctldLogFile": "/var/log/slurm/slurmctld.log",
    "SlurmdLogFile": "/var/log/slurm/slurmd.log",
    "SlurmctldPidFile": "/run/slurmctld.pid",
    "SlurmdPidFile": "/run/slurmd.pid",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
    "JobAcctGatherType": "jobacct_gather/none",
    "MpiDefault": "none",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU",
    "GresTypes": "gpu",
    "SlurmdParameters": "config_overrides",  # a host has the CPUs that slurm.conf says
    "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
    "ReturnToService": "2",
    "MessageTimeout": "60",
    "KillWait": "5",
    "MailProg": "/bin/true",
}
# slurmd 22.05 will not start until it knows a cgroup version. Nothing in SETTINGS uses one, and none is mounted.
NO_CGROUPS = "CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n"


class Job(NamedTuple):
    id: str
    status: int
    host: object  # where the script ran
    output: str


def render_nodes(host):
    return sorted(f"/dev/dri/{path.name}" for path in host.node.glob("dev/dri/renderD*"))


class Slurm:
    """``settings`` add to or replace lines of slurm.conf. Each node's render nodes are its GPUs."""

    def __init__(self, controller, nodes, cpus=16, **settings):
        self.controller, self.nodes, self.cpus = controller, list(nodes), cpus
        self.hosts = [controller, *(node for node in self.nodes if node is not controller)]
        self.settings = {**SETTINGS, "SlurmctldHost": controller.name, **settings}

    def start(self):
        """Install and start it all, and wait until every node is idle."""
        key = os.urandom(64).hex()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda host: self._install(host, key), self.hosts))
        self.controller.run("slurmctld")
        for node in self.nodes:
            node.run("slurmd")
        self.wait(lambda: set(self.states().values()) == {"idle"}, "every node to be idle")
        return self

    def _install(self, host, key):
        daemons = ["slurmctld"] * (host is self.controller) + ["slurmd"] * (host in self.nodes)
        host.install("--no-install-recommends", "slurm-client", *daemons)
        host.write("/etc/slurm/slurm.conf", self._conf())
        host.write("/etc/slurm/cgroup.conf", NO_CGROUPS)
        if host in self.nodes and render_nodes(host):
            host.write("/etc/slurm/gres.conf", f"Name=gpu File={','.join(render_nodes(host))}\n")
        host.run(
            "cat > /etc/munge/munge.key && install -d -o munge -g munge /run/munge && runuser -u munge munged",
            stdin=key,
        )

    def _conf(self):
        lines = [f"{name}={value}" for name, value in self.settings.items()]
        for node in self.nodes:
            gpus = len(render_nodes(node))
            lines.append(f"NodeName={node.name} CPUs={self.cpus} RealMemory=4096" + f" Gres=gpu:{gpus}" * bool(gpus))
        return "\n".join([*lines, f"PartitionName={PARTITION} Nodes=ALL Default=YES State=UP", ""])

    def configure(self, **settings):
        """Change lines of slurm.conf everywhere."""
        self.settings.update(settings)
        for host in self.hosts:
            host.write("/etc/slurm/slurm.conf", self._conf())
        self.run("scontrol reconfigure", user="root")

    def restart(self, node):
        """Restart a node's slurmd, as a change to gres.conf needs. It keeps its locked-memory limit."""
        node.run(
            "pid=$(cat /run/slurmd.pid) && limit=$(prlimit --pid $pid --memlock --noheadings --raw --output SOFT) && "
            "kill $pid && timeout 60 tail --pid=$pid -s 0.1 -f /dev/null && prlimit --memlock=$limit: slurmd"
        )

    def run(self, command, user=USER, **options):
        """Run a shell command on the controller, as an ordinary user."""
        return self.controller.run(command, user=user, **options)

    def states(self):
        """Each node's state as sinfo words it: idle, mixed, drained and so on."""
        return dict(map(str.split, self.run("sinfo -h -N -o '%N %T'").stdout.splitlines()))

    def reasons(self):
        """Slurm's reason for each node that is out of service."""
        return dict(line.split(" ", 1) for line in self.run("sinfo -h -N -R -o '%N %E'").stdout.splitlines())

    def batch(self, script, *options, user=USER, timeout=300):
        """Submit the text of a script, and wait for its end."""
        words = shlex.join(["sbatch", "--parsable", "--output=/tmp/slurm-%j.out", *options])
        return self.finish(self.run(words, user=user, stdin=script).stdout.strip(), timeout)

    def finish(self, job, timeout=300):
        """Wait for a batch job to end."""

        def ended():
            fields = dict(re.findall(r"(\w+)=(\S*)", self.run(f"scontrol show job {job}").stdout))
            return fields["JobState"] not in ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING") and fields

        fields = self.wait(ended, f"job {job} to end", timeout)
        host = self.controller.lab.hosts[fields["BatchHost"]]
        status, signal = map(int, fields["ExitCode"].split(":"))
        output = host.run(f"cat {shlex.quote(fields['StdOut'])}", check=False).stdout
        return Job(job, status or (signal and 128 + signal), host, output)

    def wait(self, condition, what, timeout=120):
        return await_on(self.hosts, "/var/log/slurm", condition, what, timeout)
