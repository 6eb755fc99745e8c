---
short_description: Give nodes one fabric environment, and find the bad node or link
description:
  - Writes C(/etc/gpuops/fabric.env) and prepares shared folders.
  - With C(fabric_qos), sets up lossless RoCE on the adapters.
  - Its other variables configure the checks across nodes, which the role C(validate) runs.
manual: fabric.md
example: {fabric_shared_paths: [/shared/checkpoints], fabric_env: {NCCL_DEBUG: WARN}}
variables:
  fabric_state:
    description: C(absent) removes C(/etc/gpuops/fabric.env), and undoes C(fabric_qos). Shared folders stay.
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
  fabric_env:
    description: >-
      Environment variables for C(/etc/gpuops/fabric.env). They override those that the role derives, and an empty value
      removes one.
    type: dict
    default: {}
  fabric_qos:
    description: >-
      The traffic classes that your switches use for lossless RoCE, to set on the adapters: C(dscp), C(priority),
      C(cnp_dscp) and C(cnp_priority), and optionally C(share) and C(congestion_control). Without it, no adapter is
      changed.
    type: dict
    version_added: 0.2.0
  fabric_shared_paths:
    description: Folders that all nodes must share. A missing one is created; nothing is mounted.
    type: list
    elements: str
    default: []
  fabric_shared_owner:
    description: Who owns a new shared folder. By default, the connecting user.
    type: str
  fabric_checks:
    description: >-
      Whether the node takes part in the checks across nodes. Turn it off if your machines never run a job together.
    type: bool
    default: true
  fabric_all_pairs:
    description: Whether to test every pair of nodes. This takes as many rounds as there are nodes.
    type: bool
    default: false
  fabric_min_gb_s:
    description: >-
      The minimum bus bandwidth of an all-reduce across nodes, in GB/s. Set it if you have only two nodes, since there
      is then no other pair to compare with.
    type: float
    default: 0
  fabric_slow_share:
    description: >-
      A pair of nodes is slow if it reaches less than this fraction of the faster pairs' rate. By default 0.7, and 0.2
      on the CPU.
    type: float
  fabric_address:
    description: The node's IP address. By default, that of C(NCCL_SOCKET_IFNAME), or else of the default route.
    type: str
  fabric_rendezvous_port:
    description: The TCP port on which the ranks of a job find each other.
    type: int
    default: 29500
  fabric_rccl_tests:
    description: >-
      Whether to run rccl-tests across nodes. C(auto) does so where it is built with MPI. With C(always), a missing
      build gives the result C(unknown). Its path, sizes and time limit come from the C(rccl_tests_*) variables.
    type: str
    choices: [auto, always, never]
    default: auto
  fabric_mpirun:
    description: >-
      The path of Open MPI's mpirun, on the host or in the image that has rccl-tests. By default it is searched for.
    type: str
  fabric_timeout:
    description: The time limit in seconds for all checks across nodes together.
    type: int
    default: 1800
  fabric_trial_timeout:
    description: Seconds after which one all-reduce, with its set-up, counts as hung.
    type: int
    default: 120
  fabric_patience:
    description: Seconds that the controller waits for a silent node.
    type: int
    default: 60
