---
short_description: Fit GPU nodes into an existing Slurm
description:
  - Writes C(gres.conf) from the facts, gives slurmd the limits C(rdma_memlock) and C(rdma_nofile), and installs
    C(gpuops-node-check) for a health check, a prolog or a timer.
  - Where slurmd is installed, it sets logind's C(RemoveIPC=no), so that a logout does not delete a job's shared memory.
  - The check takes C(rocm_expect) and the skips, severities and waivers of the role C(validate).
manual: slurm.md
example: {rocm_expect: {gpus: 8}, slurm_gpu_interval: 600}
variables:
  slurm_gpu_state:
    description: C(absent) removes the check, its timer, slurmd's limits, logind's setting, and its lines in Slurm's files.
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
  slurm_gpu_gres:
    description: >-
      Whether to write the node's line in C(gres.conf). A file that already describes its GPUs is left alone.
    type: bool
    default: true
  slurm_gpu_edit_conf:
    description: >-
      Whether to add the health check and C(PropagateResourceLimitsExcept) to C(slurm.conf), if they are not set there.
      With C(false), the role only prints those lines.
    type: bool
    default: false
  slurm_gpu_conf_dir:
    description: The folder of C(slurm.conf). By default C(/etc/slurm) and the other usual ones are tried.
    type: str
  slurm_gpu_scontrol:
    description: The path of C(scontrol), where it is not on the PATH.
    type: str
  slurm_gpu_interval:
    description: Seconds between checks, for the timer and for a C(HealthCheckInterval) that the role adds.
    type: int
    default: 300
    range: [10, 65533]
  slurm_gpu_metrics_dir:
    description: The folder of node_exporter's textfile collector. With it, a systemd timer runs the check.
    type: str
  slurm_gpu_prolog_level:
    description: With C(standard), the check as a Slurm prolog also runs the native kernels on the job's GPUs.
    type: str
    choices: [quick, standard]
    default: quick
    version_added: 0.2.0
  slurm_gpu_drain:
    description: >-
      Whether to drain unfit nodes, and resume them when they pass. It applies to both C(validate) and
      C(gpuops-node-check).
    type: bool
    default: false
  slurm_gpu_drain_share:
    description: The largest share of the cluster's GPU nodes that may be drained at a time, such as C(0.1) or C(10%).
    type: raw
    documented_type: str
    default: 0.25
  slurm_gpu_drain_host:
    description: >-
      The host on which validation runs C(scontrol), with become. By default it runs on the controller, as the user who
      runs Ansible.
    type: str
  slurm_gpu_job_wait:
    description: >-
      How many seconds a playbook waits for a node's Slurm jobs to end. The node is drained meanwhile. By default 3,600
      for C(upgrade), C(reboot) and C(accept), and 0 for C(validate) and C(train), which then skip a busy node.
    type: int
    range: [0, 2592000]
    version_added: 0.2.0
  slurm_gpu_prove_hours:
    description: >-
      Retest an idle node at the level C(standard) once its last pass is this many hours old. The test stops as soon as
      a job needs the node. By default idle nodes are not retested.
    type: float
    range: [0.001, 8760]
    version_added: 0.2.0
