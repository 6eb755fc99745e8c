"""The parts of a cluster that an error can be about, and which of our checks test each one."""

import re
from typing import NamedTuple


class Part(NamedTuple):
    name: str
    level: str  # of the playbook validate
    test: str  # the words that introduce the command
    words: str  # in an error of unknown cause, these point at the part
    needs_two_nodes: bool = False


PARTS = {
    "slurm": Part(
        "Slurm", "quick", "To see whether the node has its GPUs and driver (gpu.count, driver.loaded):",
        r"slurm|srun|sbatch|\bgres\b|pyxis|pmix?\b",
    ),
    "container": Part(
        "the container", "quick", "To test the engine, the image and the devices (container.*, gpu.access):",
        r"docker|podman|containerd|\boci\b|\brunc\b|\bcrun\b|enroot|apptainer|singularity|kubelet",
    ),
    "rdma": Part(
        "RDMA", "standard", "To test the adapters, and each rail between the nodes (rdma.*, fabric.*):",
        r"ibv_|rdma|net/ib|verbs|infiniband|\broce|mlx5|bnxt|ionic"
        r"|\bucx|\bofi\b|libfabric|\bcxi|_ofi_|queue pair|\bgid\b",
        True,
    ),
    "network": Part(
        "the network", "standard", "To test that the nodes reach each other (net.interface, cluster.rendezvous):",
        r"socket|connect|rendezvous|tcpstore|gloo|unreachable|no route|name or service|resolve host|bootstrap", True,
    ),
    "collectives": Part(
        "RCCL, or the links between GPUs", "standard", "To test RCCL and the links (collective.*, link.peer):",
        r"[nr]ccl|all_?reduce|all_?gather|xgmi|\bp2p|peer access|\bmpi", True,
    ),
    "driver": Part(
        "the driver", "quick", "To test the driver, and read the kernel's log (driver.*, gpu.count, kernel.log):",
        r"amdgpu(?!_targets)|\bkfd|hsakmt|\bdrm\b|dkms|(?:amd|rocm|r)[-_]?smi|firmware",
    ),
    "software": Part(
        "the job's software", "standard",
        "To test ROCm and PyTorch as the job has them (torch.build), add its validate_python or validate_image to:",
        r"import|\.so\b|symbol|compil(?:e|ation)\b|clang|cmake|ninja|hipcc|llvm|triton|\bpip\b|version|\bmake\b",
    ),
    "gpu": Part(
        "the GPU, or its runtime", "standard", "To test the GPUs (compute.exact, memory.pattern, kernel.log):",
        r"\bhip|hsa|cuda|gpu|rocm|\broc[a-z]+|blas|miopen|gfx|aiter",
    ),
    "host": Part(
        "the host's memory or disks", "quick", "To test the host's memory, disks and mounts (host.*, kernel.log):",
        r"oserror|ioerror|input/output|stale file|read-only file|disk|nfs|lustre|allocate memory|bad_alloc|memoryerror",
    ),
    "program": Part(
        "the program", "standard", "None of our checks tests the program. To rule out the nodes:", "",
    ),
}  # fmt: skip


def part_of(*texts: str) -> str:
    """The part that the texts are about, judged by the first one that names any."""
    found = (name for text in texts for name, part in PARTS.items() if part.words and re.search(part.words, text, re.I))
    return next(found, "program")
