---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes `/etc/gpuops/fabric.env`, and undoes `fabric_qos`. Shared folders stay. One of `present`, `absent`.
fabric_state: present

# Environment variables for `/etc/gpuops/fabric.env`. They override those that the role derives, and an empty value
# removes one.
fabric_env: {}

# The traffic classes that your switches use for lossless RoCE, to set on the adapters: `dscp`, `priority`, `cnp_dscp`
# and `cnp_priority`, and optionally `share` and `congestion_control`. Without it, no adapter is changed.
# fabric_qos:

# Folders that all nodes must share. A missing one is created; nothing is mounted.
fabric_shared_paths: []

# Who owns a new shared folder. By default, the connecting user.
# fabric_shared_owner:

# Whether the node takes part in the checks across nodes. Turn it off if your machines never run a job together.
fabric_checks: true

# Whether to test every pair of nodes. This takes as many rounds as there are nodes.
fabric_all_pairs: false

# The minimum bus bandwidth of an all-reduce across nodes, in GB/s. Set it if you have only two nodes, since there is
# then no other pair to compare with.
fabric_min_gb_s: 0

# A pair of nodes is slow if it reaches less than this fraction of the faster pairs' rate. By default 0.7, and 0.2 on
# the CPU.
# fabric_slow_share:

# The node's IP address. By default, that of `NCCL_SOCKET_IFNAME`, or else of the default route.
# fabric_address:

# The TCP port on which the ranks of a job find each other.
fabric_rendezvous_port: 29500

# Whether to run rccl-tests across nodes. `auto` does so where it is built with MPI. With `always`, a missing build
# gives the result `unknown`. Its path, sizes and time limit come from the `rccl_tests_*` variables. One of `auto`,
# `always`, `never`.
fabric_rccl_tests: auto

# The path of Open MPI's mpirun, on the host or in the image that has rccl-tests. By default it is searched for.
# fabric_mpirun:

# The time limit in seconds for all checks across nodes together.
fabric_timeout: 1800

# Seconds after which one all-reduce, with its set-up, counts as hung.
fabric_trial_timeout: 120

# Seconds that the controller waits for a silent node.
fabric_patience: 60
