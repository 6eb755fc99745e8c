---
# Generated from meta/settings.yml by `make docs`.
# Each type is raw because the role's first task checks the values, as people type them, and shows no secret.
argument_specs:
  main:
    short_description: Fit GPU nodes into an existing Slurm
    description:
      - Writes C(gres.conf) from the facts, gives slurmd the limits C(rdma_memlock) and C(rdma_nofile), and installs
        C(gpuops-node-check) for a health check, a prolog or a timer.
      - Where slurmd is installed, it sets logind's C(RemoveIPC=no), so that a logout leaves a job's shared memory.
      - The check takes C(rocm_expect) and the skips, severities and waivers of the role C(validate).
    options:
      slurm_gpu_state:
        description: 'C(absent) removes the check, its timer, slurmd''s limits, logind''s setting, and its lines
          in Slurm''s files. One of C(present), C(absent). Type: str.'
        type: raw
        default: present
        version_added: 0.2.0
      slurm_gpu_gres:
        description: 'Write the node''s line in C(gres.conf), unless the file describes its GPUs already. Type:
          bool.'
        type: raw
        default: true
      slurm_gpu_edit_conf:
        description: 'Add the health check and C(PropagateResourceLimitsExcept) to C(slurm.conf), where it has no
          such setting. Otherwise the role only names those lines. Type: bool.'
        type: raw
        default: false
      slurm_gpu_conf_dir:
        description: 'The folder of C(slurm.conf). By default C(/etc/slurm) and the other usual ones are tried.
          Type: str.'
        type: raw
      slurm_gpu_scontrol:
        description: 'The path of C(scontrol), where it is not on the PATH. Type: str.'
        type: raw
      slurm_gpu_interval:
        description: 'Seconds between checks, for the timer and for a C(HealthCheckInterval) that the role adds.
          From 10 to 65533. Type: int.'
        type: raw
        default: 300
      slurm_gpu_metrics_dir:
        description: 'The folder of node_exporter''s textfile collector. With it, a systemd timer runs the check.
          Type: str.'
        type: raw
      slurm_gpu_prolog_level:
        description: 'With C(standard), the check as a Slurm prolog also runs the native kernels on the job''s GPUs.
          One of C(quick), C(standard). Type: str.'
        type: raw
        default: quick
        version_added: 0.2.0
      slurm_gpu_drain:
        description: 'Drain unfit nodes, and resume them when they pass. It holds for validation and for the node''s
          check. Type: bool.'
        type: raw
        default: false
      slurm_gpu_drain_share:
        description: The most of the cluster's GPU nodes that may be drained at a time, such as C(0.1) or C(10%).
        type: raw
        default: 0.25
      slurm_gpu_drain_host:
        description: 'Where validation runs C(scontrol), with become. By default it runs on the controller, as the
          user who validates. Type: str.'
        type: raw
      slurm_gpu_job_wait:
        description: 'How many seconds a playbook that needs a node keeps it drained until Slurm''s jobs there have
          ended. By default 3,600 for C(upgrade), C(reboot) and C(accept), and 0 for C(validate) and C(train), which
          then pass over it. From 0 to 2592000. Type: int.'
        type: raw
        version_added: 0.2.0
      slurm_gpu_prove_hours:
        description: 'Test an idle node again at the level C(standard) once its last proof is this old, as a job
          that gives way at once. By default no node is. From 0.001 to 8760. Type: float.'
        type: raw
        version_added: 0.2.0
      rocm_hosts:
        description: 'The pattern that the playbooks target; give it with -e. By default gpu_nodes, else all. Type:
          str.'
        type: raw
      rocm_users:
        description: 'Who may use the GPUs. By default the connecting user. Type: list.'
        type: raw
      rocm_container_engine:
        description: 'The container engine. By default the one installed, else docker. One of C(docker), C(podman).
          Type: str.'
        type: raw
      rocm_images:
        description: 'Images to pin and pull. Type: list.'
        type: raw
        default: []
      rocm_expect:
        description: 'What a node should have. Type: dict.'
        type: raw
        default: {}
      rocm_level:
        description: 'C(quick) only reads; C(standard) also runs the kernels and rccl-tests; C(burn_in) runs them
          for long. One of C(quick), C(standard), C(burn_in). Type: str.'
        type: raw
        default: standard
      rocm_root:
        description: 'Where the node''s /sys, /proc, /dev and /etc are, such as /host in a pod, or an unpacked bundle.
          Type: str.'
        type: raw
        default: /
      rocm_report_dir:
        description: 'Where the controller writes this run''s report. By default C(reports/<UTC time>). Type: str.'
        type: raw
      rocm_allow_reboot:
        description: 'Whether a role may reboot a node. Type: bool.'
        type: raw
        default: false
      container_engine_data_root:
        description: See the role C(container_engine).
        type: raw
      container_engine_allow_restart:
        description: See the role C(container_engine).
        type: raw
      container_engine_selinux_devices:
        description: See the role C(container_engine).
        type: raw
      container_engine_allow_replace:
        description: See the role C(container_engine).
        type: raw
      container_engine_docker_min_version:
        description: See the role C(container_engine).
        type: raw
      container_engine_podman_min_version:
        description: See the role C(container_engine).
        type: raw
      container_engine_docker_source:
        description: See the role C(container_engine).
        type: raw
      container_engine_docker_repository:
        description: See the role C(container_engine).
        type: raw
      container_engine_docker_key_fingerprint:
        description: See the role C(container_engine).
        type: raw
      container_engine_docker_settings:
        description: See the role C(container_engine).
        type: raw
      container_engine_docker_users:
        description: See the role C(container_engine).
        type: raw
      rdma_state:
        description: See the role C(rdma).
        type: raw
      rdma_packages:
        description: See the role C(rdma).
        type: raw
      rdma_memlock:
        description: See the role C(rdma).
        type: raw
      rdma_nofile:
        description: See the role C(rdma).
        type: raw
      rdma_services:
        description: See the role C(rdma).
        type: raw
      rdma_host_provider:
        description: See the role C(rdma).
        type: raw
      rdma_perftest_build:
        description: See the role C(rdma).
        type: raw
      rdma_perftest_repository:
        description: See the role C(rdma).
        type: raw
      rdma_perftest_ref:
        description: See the role C(rdma).
        type: raw
      rdma_perftest_rocm_path:
        description: See the role C(rdma).
        type: raw
      rdma_allow_restart:
        description: See the role C(rdma).
        type: raw
      validate_strict:
        description: See the role C(validate).
        type: raw
      validate_skip:
        description: See the role C(validate).
        type: raw
      validate_severity:
        description: See the role C(validate).
        type: raw
      validate_waivers:
        description: See the role C(validate).
        type: raw
      validate_backend:
        description: See the role C(validate).
        type: raw
      validate_python:
        description: See the role C(validate).
        type: raw
      validate_image:
        description: See the role C(validate).
        type: raw
      validate_devices:
        description: See the role C(validate).
        type: raw
      validate_seed:
        description: See the role C(validate).
        type: raw
      validate_connect_timeout:
        description: See the role C(validate).
        type: raw
      validate_read_timeout:
        description: See the role C(validate).
        type: raw
      validate_kernel_timeout:
        description: See the role C(validate).
        type: raw
      validate_burn_in_seconds:
        description: See the role C(validate).
        type: raw
      validate_burn_in_part_seconds:
        description: See the role C(validate).
        type: raw
      validate_run_dir:
        description: See the role C(validate).
        type: raw
      validate_baseline:
        description: See the role C(validate).
        type: raw
      validate_save_baseline:
        description: See the role C(validate).
        type: raw
      validate_history_dir:
        description: See the role C(validate).
        type: raw
      validate_history_days:
        description: See the role C(validate).
        type: raw
      validate_history_boots:
        description: See the role C(validate).
        type: raw
      validate_commands:
        description: See the role C(validate).
        type: raw
      validate_busy:
        description: See the role C(validate).
        type: raw
      validate_mended:
        description: See the role C(validate).
        type: raw
      validate_notify:
        description: See the role C(validate).
        type: raw
