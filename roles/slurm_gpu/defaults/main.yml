---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes the check, its timer, slurmd's limits, logind's setting, and its lines in Slurm's files. One of
# `present`, `absent`.
slurm_gpu_state: present

# Whether to write the node's line in `gres.conf`. A file that already describes its GPUs is left alone.
slurm_gpu_gres: true

# Whether to add the health check and `PropagateResourceLimitsExcept` to `slurm.conf`, if they are not set there. With
# `false`, the role only prints those lines.
slurm_gpu_edit_conf: false

# The folder of `slurm.conf`. By default `/etc/slurm` and the other usual ones are tried.
# slurm_gpu_conf_dir:

# The path of `scontrol`, where it is not on the PATH.
# slurm_gpu_scontrol:

# Seconds between checks, for the timer and for a `HealthCheckInterval` that the role adds. From 10 to 65533.
slurm_gpu_interval: 300

# The folder of node_exporter's textfile collector. With it, a systemd timer runs the check.
# slurm_gpu_metrics_dir:

# With `standard`, the check as a Slurm prolog also runs the native kernels on the job's GPUs. One of `quick`,
# `standard`.
slurm_gpu_prolog_level: quick

# Whether to drain unfit nodes, and resume them when they pass. It applies to both `validate` and `gpuops-node-check`.
slurm_gpu_drain: false

# The largest share of the cluster's GPU nodes that may be drained at a time, such as `0.1` or `10%`.
slurm_gpu_drain_share: 0.25

# The host on which validation runs `scontrol`, with become. By default it runs on the controller, as the user who
# runs Ansible.
# slurm_gpu_drain_host:

# How many seconds a playbook waits for a node's Slurm jobs to end. The node is drained meanwhile. By default 3,600
# for `upgrade`, `reboot` and `accept`, and 0 for `validate` and `train`, which then skip a busy node. From 0 to
# 2592000.
# slurm_gpu_job_wait:

# Retest an idle node at the level `standard` once its last pass is this many hours old. The test stops as soon as a
# job needs the node. By default idle nodes are not retested. From 0.001 to 8760.
# slurm_gpu_prove_hours:
