"""A lab Slurm whose two nodes have neither Docker, Podman nor ROCm, and an image that has all that the gate needs."""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.lab import SETTINGS, tree
from tests.lab.slurm import Slurm

from . import fabric, rccl, rocm_stand_in, software, training
from .cluster import cluster

NAME = "lab/pytorch:1"
PACKAGES = ("git", "ibverbs-providers")
# The stand-in for ROCm opens no device file, so the image's python3 does that first.
PYTHON = f'#!/bin/sh\nset -e\n: <> /dev/kfd\n: <> /dev/dri/renderD128\nexec {sys.executable} "$@"\n'
VERBS = ("libibverbs1", "libnl-3-200", "libnl-route-3-200")


class Site(NamedTuple):
    slurm: Slurm
    engine: str
    image: str
    digest: str
    folder: Path  # of the image files; both nodes and the machine see it

    @property
    def nodes(self):
        return self.slurm.nodes

    @property
    def variables(self):
        return {
            **SETTINGS,
            "rocm_container_engine": self.engine,
            "rocm_images": self.image,
            "rocm_image_dir": str(self.folder),
            "container_images_keep_free": "100MiB",
            "container_images_lock": str(self.slurm.controller.lab.shared / "images.lock.json"),
            "rdma_host_provider": True,
        }

    def play(self, book, *flags, nodes=None, env=None, **variables):
        return training.play(nodes or self.nodes, *flags, book=book, env=env, **{**self.variables, **variables})

    def module(self, name, node=None, **arguments):
        """Run a module as the ordinary user, for a fraction of a playbook's cost."""
        given = {key: value for key, value in {"engine": self.engine, **arguments}.items() if value is not None}
        command, text = f"{software.PYTHON} -m {software.PACKAGE}.modules.{name}", {"ANSIBLE_MODULE_ARGS": given}
        done = (node or self.nodes[0]).run(command, user="ops", stdin=json.dumps(text), check=False)
        assert done.stdout.strip(), done.stderr
        return json.loads(done.stdout)


def push_image(lab):
    """It has the stand-ins for ROCm and rccl-tests, and Debian's libibverbs with no provider. It borrows our torch."""
    with tempfile.TemporaryDirectory() as unpacked:
        for package in VERBS:
            subprocess.run(["dpkg-deb", "-x", next(tree.BUILD.glob(f"apt/{package}_*")), unpacked], check=True)
        files = {
            **{f"/usr/lib/{path.parent.name}/{path.name}": path for path in Path(unpacked).rglob("*.so.*")},
            "/opt/rocm": rocm_stand_in.prefix(),
            "/opt/rccl-tests/build/all_reduce_perf": rccl.STAND_IN,
            "/usr/local/bin/python3": PYTHON,
        }
        return lab.registry.push(NAME, files)


def allow_fuse(host):
    host.run("mknod -m 666 /dev/fuse c 10 229")


@contextlib.contextmanager
def site(engine, mounts, prepare):
    """``prepare(node)`` sets up the container engine on a node, as its site would."""
    with cluster(2, {**software.MOUNTS, fabric.SUPPORT: "/opt/support", **mounts}, PACKAGES) as slurm:
        lab = slurm.controller.lab
        for node in slurm.nodes:
            allow_fuse(node)
            shutil.copytree(node.node / "sys/class/net/ens1", node.node / "sys/class/net/eth0", symlinks=True)
            node.run("ln -s /opt/support/perftest_stand_in.py /usr/local/bin/ib_write_bw")
            node.run("prlimit --memlock=8388608 --pid $(cat /run/slurmd.pid)")
            for path in node.node.glob("sys/class/infiniband_verbs/uverbs*/dev"):
                path.write_text("1:3\n")  # libibverbs checks the device file's number, and ours are null devices
            prepare(node)
        yield Site(slurm, engine, f"{lab.registry.address}/{NAME}", push_image(lab), lab.shared / "images")
