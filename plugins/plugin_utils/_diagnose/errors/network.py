"""Errors of RCCL, libibverbs and the rendezvous."""

from .known import RANK_ENDS, KnownError

RCCL_CAUSES = (
    "locked_memory", "rdma_registration", "shared_memory", "peer_to_peer", "socket_interface", "device_index",
    "no_atomics", "no_code_for_gpu", "scratch_reclaim", "rdma_layers", "ranks_disagree", "wrong_sums",
    "rccl_topology",
)  # fmt: skip

# fmt: off
NETWORK_ERRORS = (
    KnownError(
        "locked_memory", "rdma",
        "The job's limit on locked memory is too low for RDMA. limits.conf covers logins only.",
        "Set memlock to unlimited for logins, for services such as slurmd (LimitMEMLOCK=infinity) and for containers "
        "(--ulimit memlock=-1). The rdma role does all three. Check `ulimit -l` inside a job.",
        ("ibv_reg_mr & cannot allocate memory", "ibv_create_cq & cannot allocate memory",
         "ibv_create_qp & cannot allocate memory", "rlimit_memlock is", "failed & max locked memory",
         "couldn't allocate mr with error=12"),
        "ROCm/spur#449; linux-rdma/rdma-core: init.c",
    ),
    KnownError(
        "rdma_registration", "rdma",
        "The adapter could not register memory or make a queue.",
        "First check that `ulimit -l` is unlimited inside the job. For GPU memory, the node needs a driver with "
        "peermem support, or the program must register through dmabuf (NCCL_DMABUF_ENABLE=1, "
        "MORI_ENABLE_DMABUF_REG=1). Last, try NCCL_NET_GDR_LEVEL=0 to rule out GPU-direct.",
        ("ibv_reg_mr & failed", "ibv_create_cq & failed", "ibv_reg_dmabuf_mr & failed", "couldn't allocate mr"),
        "ROCm/rccl: misc/ibvwrap.cc; linux-rdma/perftest; ROCm/mori#481", effect_of=("locked_memory",),
        subject=r"reg_?(?:dmabuf_)?mr|(?<!host)regist\w*\W.{0,20}(?:memory|\bmr\b)|memory ?regi(?:on|stration)"
        r"|insert region|fi_mr_",
    ),
    KnownError(
        "provider_mismatch", "rdma",
        "The image's libibverbs provider, such as libbnxt_re, is absent or does not match the ABI of the host's "
        "driver. No RDMA device is seen, and RCCL falls back to TCP.",
        "Install the vendor's provider that matches the host, or mount the host's (rdma_host_provider).",
        ("does not support the kernel abi", "no userspace device-specific driver found"),
        "linux-rdma/rdma-core: init.c; ROCm/MAD#191",
    ),
    KnownError(
        "over_tcp", "rdma",
        "RCCL found no RDMA device, so traffic between the nodes goes over TCP sockets.",
        "Give the container /dev/infiniband and the adapter's verbs provider, and check NCCL_IB_HCA. The check "
        "rdma.container tests that.",
        ("nccl info & via net/socket",),
        "ROCm/rccl: transport/net.cc", severity="warn", effect_of=("provider_mismatch",),
    ),
    KnownError(
        "rdma_unopened", "rdma",
        "RCCL sees an RDMA device, and cannot open it.",
        "Give the container /dev/infiniband, and check the modes of the files in it.",
        ("net/ib : unable to open device",),
        "ROCm/rccl: transport/net_ib.cc", severity="warn",
    ),
    KnownError(
        "wrong_sums", "collectives",
        "A collective gave wrong values.",
        "Do not train on these GPUs. Run the validate playbook on the job's nodes, and try NCCL_P2P_DISABLE=1 to see "
        "if peer-to-peer is at fault.",
        ("out of bounds values & failed",),
        "NVIDIA/nccl-tests#131",
    ),
    KnownError(
        "peer_to_peer", "collectives",
        "The GPUs cannot share memory with each other.",
        "Try the other value of HSA_ENABLE_IPC_MODE_LEGACY; the distribution's driver needs 0. Then try "
        "NCCL_P2P_DISABLE=1: if that helps, check iommu=pt and ACS, since it costs bandwidth.",
        ("hipipcgetmemhandle & fail", "hipipcopenmemhandle & fail", "peer access is not supported",
         "cudaipcgetmemhandle failed", "failed to create memory for ipc", "failed to peer with device"),
        "ROCm/rccl: transport/p2p.cc; ROCm/rocm-systems#2209",
        subject=r"transport/p2p\.c|ipc_?(?:get|open)|\bipc ?(?:mem|handle)|peer.?access",
    ),
    KnownError(
        "gpu_direct", "rdma",
        "The adapter could not reach the GPU's memory (a protection error): ACS or the IOMMU breaks GPU-direct.",
        "Turn ACS off (host_tuning_disable_acs), and boot with iommu=pt. NCCL_NET_GDR_LEVEL=0 confirms it.",
        ("net/ib & got completion & error 4,", "net/ib & got completion & status=4 ",
         "net/ib & got completion & (4) opcode", "local protection error"),
        "NVIDIA/nccl#928; linux-rdma/rdma-core: enum_strs.c", blame="node",
    ),
    KnownError(
        "port_down", "rdma",
        "An RDMA port went down, or its adapter failed, under the job.",
        "Run the validate playbook on the job's nodes: rdma.errors names the port.",
        ("got async & event & port error", "got async & event & catastrophic", "async fatal event"),
        "ROCm/rccl: transport/net_ib.cc", blame="node",
    ),
    KnownError(
        "rdma_layers", "rdma",
        "RCCL has paired an InfiniBand port with an Ethernet one.",
        "Name only the fabric's ports in NCCL_IB_HCA, as the role fabric does.",
        ("net/ib & different link_layer", "net/ib & incompatible & link type"),
        "ROCm/rccl: transport/net_ib.cc",
    ),
    KnownError(
        "rdma_path", "rdma",
        "RDMA traffic does not get through between two ports.",
        "Check that NCCL_IB_HCA names the fabric's ports on every node, that they are up, and that NCCL_IB_GID_INDEX "
        "is a RoCE v2 entry. If it came late in the job, look first for a peer that died.",
        ("net/ib & got completion & error 12,", "net/ib & got completion & status=12 ",
         "net/ib & got completion & (12) opcode", "ibv_modify_qp & failed", "transport retry counter exceeded",
         "failed to modify qp", "failed status 12"),
        "ROCm/rccl: transport/net_ib.cc; linux-rdma/rdma-core: enum_strs.c", blame="link",
        effect_of=("port_down", "rdma_layers"),
    ),
    KnownError(
        "rdma_completion", "rdma",
        "An RDMA request ended in an error, often only because another had.",
        "Find the first error among all ranks, and read `sudo dmesg` on that node.",
        ("net/ib & got completion & error", "net/ib & got completion & status="),
        "ROCm/rccl: transport/net_ib.cc", blame="link", effect_of=("gpu_direct", "rdma_path", "port_down"),
        subject=r"\bcqe\b|work completion|completion with|wc.?status|wr_flush",
    ),
    KnownError(
        "socket_interface", "network",
        "RCCL or Gloo found no usable network interface, or chose one that peers cannot reach.",
        "Set NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME to an interface that every node has and can reach.",
        ("no socket interface found", "no usable listening interface found", "unable to find address for",
         "nccl warn & socket & connect to & failed", "nccl warn & connect: exceeded", "connectfullmesh failed"),
        "ROCm/rccl: bootstrap.cc, misc/socket.cc",
        subject="no route to host|network is unreachable",
    ),
    KnownError(
        "rccl_topology", "collectives",
        "RCCL's search of the node's topology failed. Reports come from virtual machines, and from jobs that have "
        "only some of a node's GPUs.",
        "First use a newer RCCL. Then give the job all of the node's GPUs, or the provider's NCCL_TOPO_FILE.",
        ("failed to find reverse path",),
        "ROCm/rccl#1728",
        subject=r"graph/(?:paths|topo|search|xml)\.c",
    ),
    KnownError(
        "ranks_disagree", "program",
        "The ranks disagree about the job's size or settings, or two jobs met on one port.",
        "Give every node the same WORLD_SIZE, RCCL and NCCL_* variables, and a port of the job's own.",
        ("mismatch in rank count", "has already checked in", "message truncated : received"),
        "ROCm/rccl: bootstrap.cc",
    ),
    KnownError(
        "rendezvous", "network",
        "The ranks did not all reach the first node in time.",
        "Check that every node started, has the same MASTER_ADDR and MASTER_PORT, and is let through the firewall.",
        ("rendezvoustimeouterror", "rendezvous timeout", "rendezvousconnectionerror", "client socket has timed out",
         "timed out after & waiting for clients", "timed out initializing process group"),
        "pytorch/pytorch", effect_of=("port_in_use",),
        is_vague=True,
    ),
    KnownError(
        "peer_gone", "collectives",
        "Another rank closed its connection: it ended first.",
        "Find the first error in the other ranks' logs.",
        ("nccl warn & connection closed by remote peer",),
        "ROCm/rccl: misc/socket.cc", blame="job", effect_of=RANK_ENDS,
        is_vague=True,
    ),
    KnownError(
        "collective_timeout", "collectives",
        "A collective never finished: one rank died, hung or fell behind.",
        "Find the first error in the other ranks' logs. Run the validate playbook on the job's nodes. On one node, "
        "try NCCL_P2P_DISABLE=1.",
        ("watchdog caught collective operation timeout",),
        "pytorch/pytorch", blame="job", effect_of=RANK_ENDS,
        is_vague=True,
    ),
    KnownError(
        "rccl", "collectives",
        "RCCL failed, and this line does not say why.",
        "Run it again with NCCL_DEBUG=WARN. Across nodes, check that NCCL_SOCKET_IFNAME and NCCL_IB_HCA match the "
        "fabric on every node. On one node, try NCCL_P2P_DISABLE=1.",
        ("nccl error", "rccl error", "ncclsystemerror", "ncclinternalerror", "ncclremoteerror",
         "ncclunhandledcudaerror", "test nccl failure"),
        "ROCm/rccl", blame="job", effect_of=(*RANK_ENDS, *RCCL_CAUSES, "peer_gone"),
        is_vague=True,
    ),
)
# fmt: on
