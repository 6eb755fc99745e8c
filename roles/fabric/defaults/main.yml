---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes the file of variables, and takes `fabric_qos` back. Shared folders stay. One of `present`,
# `absent`.
fabric_state: present

# Variables for the file, which win over the derived ones. An empty value leaves one out.
fabric_env: {}

# The switches' classes for lossless RoCE, which the adapters then get: `dscp`, `priority`, `cnp_dscp` and
# `cnp_priority`, and optionally `share` and `congestion_control`. Without it, no adapter is changed.
# fabric_qos:

# Folders that all nodes must share. A missing one is created; nothing is mounted.
fabric_shared_paths: []

# Who owns a new shared folder. By default, the connecting user.
# fabric_shared_owner:

# Whether the node takes part in the checks across nodes. Turn it off where machines share no job.
fabric_checks: true

# Try every pair of nodes, which takes as many rounds as there are nodes.
fabric_all_pairs: false

# The least bus bandwidth of an all-reduce across nodes. Two nodes have no other yardstick.
fabric_min_gb_s: 0

# A pair is slow below this share of the faster pairs' rate. By default 0.7, and 0.2 on the CPU.
# fabric_slow_share:

# The node's IP address. By default, that of `NCCL_SOCKET_IFNAME`, or else of the default route.
# fabric_address:

# The port on which jobs meet.
fabric_rendezvous_port: 29500

# `auto` runs rccl-tests across nodes where it is built with MPI. With `always`, its absence is unknown. It takes its
# place, sizes and time from the `rccl_tests_*` variables. One of `auto`, `always`, `never`.
fabric_rccl_tests: auto

# Open MPI's mpirun, on the host or in the image that has rccl-tests. By default it is searched for.
# fabric_mpirun:

# Seconds for all checks across nodes.
fabric_timeout: 1800

# Seconds after which one all-reduce, with its set-up, counts as hung.
fabric_trial_timeout: 120

# Seconds that the controller waits for a silent node.
fabric_patience: 60
