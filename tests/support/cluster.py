"""A lab Slurm whose users have Ansible and a clone, and no key to any node."""

import contextlib
import json
import re
import shlex
import sys
from pathlib import Path

from tests.lab import TEST_PYTHON, Lab
from tests.lab.slurm import CONTROLLER, NODE, Slurm

from .ansible import CHECKOUT

CLONE = "/opt/gpuops"
PREPARE = (
    f"cd ~/clone; export PATH={Path(sys.executable).parent}:$PATH LC_ALL=C.UTF-8 ANSIBLE_NOCOLOR=1; ulimit -l 8192; "
    f"export TEST_PACKED_MODULES=~/.packed ANSIBLE_CALLBACK_PLUGINS={CLONE}/tests/support/callbacks "
    "ANSIBLE_STDOUT_CALLBACK=default"
)
FIRST, LAST = "0000:05:00.0", "0000:f5:00.0"


@contextlib.contextmanager
def cluster(count, mounts=(), packages=(), **settings):
    with Lab() as lab:
        mounts = {**TEST_PYTHON, CHECKOUT: CLONE, **dict(mounts)}
        login = lab.add("login", profile=None, mounts=mounts, packages=CONTROLLER)
        names = [f"node{number:02}" for number in range(1, count + 1)]
        nodes = [lab.add(name, mounts=mounts, packages=(*NODE, *packages)) for name in names]
        links = " ".join(f"{CLONE}/{name}" for name in ("ansible.cfg", "collections", "examples", "playbooks"))
        for host in (login, *nodes):
            host.run(f"gpasswd -a ops render && runuser ops -c 'mkdir ~/clone ~/.packed && ln -s {links} ~/clone'")
        yield Slurm(login, nodes, **settings).start()


def as_user(slurm, command, check=True, stdin=""):
    """Run a command in the clone on the login host. Standard error is merged into ``stdout``."""
    return slurm.run(f"{PREPARE}; exec 2>&1; {command}", check=check, stdin=stdin)


def gate(slurm, start="", inventory="examples/slurm/allocation.yml", book="playbooks/validate.yml", **variables):
    """The gate's exit status and report. ``start`` is a prefix for the command, such as salloc."""
    given = {"rocm_level": "quick", "rocm_expect": {"memlock": "8MiB"}, "rocm_report_dir": "report", **variables}
    command = f"{start} ansible-playbook {book} -i {inventory} -e {shlex.quote(json.dumps(given))}"
    done = as_user(slurm, f"rm -rf report; {command}", check=False)
    text = slurm.run("cat clone/report/report.json", check=False).stdout
    assert text, done.stdout
    return done, json.loads(text)["hosts"]


def failures(hosts):
    found = ((name, finding) for name, host in hosts.items() for finding in host["findings"])
    return {(name, finding["check"], finding["subject"]) for name, finding in found if finding["status"] == "fail"}


def set_lanes(node, lanes, bdf=LAST):
    (node.node / "sys/bus/pci/devices" / bdf / "current_link_width").write_text(f"{lanes}\n")


@contextlib.contextmanager
def narrow_link(*nodes, bdf=LAST):
    for node in nodes:
        set_lanes(node, 8, bdf)
    try:
        yield
    finally:
        for node in nodes:
            set_lanes(node, 16, bdf)


@contextlib.contextmanager
def held(node, gpu):
    """Make a process hold memory on the GPU with this index."""
    folder = node.node / "sys/class/kfd/kfd/proc/4242"
    folder.mkdir()
    folder.chmod(0o755)
    (folder / f"vram_{20001 + gpu}").write_text(f"{1 << 30}\n")
    (folder / f"vram_{20001 + gpu}").chmod(0o644)
    try:
        yield
    finally:
        (folder / f"vram_{20001 + gpu}").unlink()
        folder.rmdir()


@contextlib.contextmanager
def running_job(slurm, *options):
    """Another user's job."""
    job = slurm.run(f"cd /tmp; sbatch --parsable {' '.join(options)} --wrap 'sleep 900'", user="root").stdout.strip()
    try:
        slurm.wait(lambda: "RUNNING" in slurm.run(f"squeue -h -j {job} -o %T").stdout, "the job to start")
        yield job
    finally:
        slurm.run(f"scancel {job}", user="root")
        slurm.finish(job)


@contextlib.contextmanager
def allocation(slurm, options):
    """Allocate nodes as the ordinary user, and yield the job's id. The job survives the death of a node."""
    job = slurm.run(f"ulimit -l 8192; salloc --no-shell --no-kill {options} 2>&1").stdout
    job = re.search(r"Granted job allocation (\d+)", job)[1]
    try:
        yield job
    finally:
        slurm.run(f"scancel {job}")


def steps_so_far(slurm, job):
    """Slurm numbers a job's steps from 0. Asking is itself a step."""
    return int(
        slurm.run(f"srun --jobid={job} --gres=none --overlap -Q -N1 -n1 --chdir=/ printenv SLURM_STEP_ID").stdout
    )
