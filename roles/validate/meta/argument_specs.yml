---
# Generated from meta/settings.yml by `make docs`.
# Each type is raw because the role's first task checks the values, as people type them, and shows no secret.
argument_specs:
  main:
    short_description: Prove that each node is fit for a job
    description:
      - Runs the checks of C(rocm_level), writes the report on the controller, and fails the hosts that are not
        fit.
      - Afterwards C(validate_report) holds C(directory), C(verdict), C(unfit) and C(summary).
    options:
      validate_strict:
        description: 'Make a warning unfit too, unless it is waived. Type: bool.'
        type: raw
        default: false
      validate_skip:
        description: 'Checks to leave out, by id or by a pattern such as C(pcie.*). Type: list.'
        type: raw
        default: []
      validate_severity:
        description: 'Maps a check''s id or pattern to C(warn) or C(fail), the status of its complaints. Type: dict.'
        type: raw
        default: {}
      validate_waivers:
        description: 'Findings to accept for a time. Each has C(check), C(reason) and C(until) (the last day, in
          UTC), and may be narrowed by C(hosts) and C(subject). Type: list.'
        type: raw
        default: []
      validate_backend:
        description: 'What runs the kernels. C(native) needs only ROCm''s libraries, and C(torch) also proves a
          PyTorch. C(auto) is C(torch) where a Python or an image is named, else C(native) where ROCm is there,
          else any PyTorch on the node. One of C(auto), C(native), C(torch). Type: str.'
        type: raw
        default: auto
        version_added: 0.2.0
      validate_python:
        description: 'A Python on the node that has PyTorch, to run the kernels under. Type: str.'
        type: raw
      validate_image:
        description: 'The image to run the kernels in. With neither this nor O(validate_python), the first of C(rocm_images)
          that should hold PyTorch is used, unless O(validate_backend=native). Type: str.'
        type: raw
      validate_devices:
        description: 'The GPUs to run the kernels on, by default all. C(cpu) runs them on the CPU, and the report
          says so. Type: list.'
        type: raw
        default: []
      validate_seed:
        description: 'Repeats the operands of an earlier run''s sweep, exact products and memory patterns. By default
          each run has a new seed, which the report keeps for each node in C(measurements.kernels.seed). From 0
          to 4294967295. Type: int.'
        type: raw
        version_added: 0.2.0
      validate_connect_timeout:
        description: 'Seconds that each stage may take beyond its own limit, to log in, start and answer. From 1
          to 2592000. Type: int.'
        type: raw
        default: 60
      validate_read_timeout:
        description: 'Seconds to wait for a node''s files and tools. From 1 to 2592000. Type: int.'
        type: raw
        default: 20
      validate_kernel_timeout:
        description: 'Seconds to wait for the kernels, besides the burn-in. From 1 to 2592000. Type: int.'
        type: raw
        default: 300
      validate_burn_in_seconds:
        description: 'How long the level C(burn_in) loads the GPUs. From 1 to 2592000. Type: int.'
        type: raw
        default: 600
      validate_burn_in_part_seconds:
        description: 'A longer burn-in is detached: all nodes work at once, it outlives the controller, and after
          a kill or a reboot it goes on from the last finished part of this length. From 1 to 604800. Type: int.'
        type: raw
        default: 900
        version_added: 0.2.0
      validate_run_dir:
        description: 'Where a node keeps a detached burn-in, and the results of the playbook C(accept). Type: str.'
        type: raw
        default: ~/gpuops-runs
        version_added: 0.2.0
      validate_baseline:
        description: 'A file of each node''s own earlier figures to compare with. A relative path starts at the
          inventory. Type: str.'
        type: raw
      validate_save_baseline:
        description: 'Store the figures of the fit nodes in O(validate_baseline), and do not compare with it. Type:
          bool.'
        type: raw
        default: false
      validate_history_dir:
        description: 'The folder of the ledger, on the controller. By default C(gpuops-rocm) in C($XDG_STATE_HOME),
          or in C(~/.local/state). Type: str.'
        type: raw
      validate_history_days:
        description: 'For how many days a hardware fault counts in C(host.history). From 1 to 400. Type: int.'
        type: raw
        default: 7
        version_added: 0.2.0
      validate_history_boots:
        description: 'In how many boots of those days a node must have had a hardware fault to fail C(host.history).
          From 1 to 50. Type: int.'
        type: raw
        default: 2
        version_added: 0.2.0
      validate_commands:
        description: 'The site''s own checks. Each has an C(id) that starts with C(site.), a shell C(command) that
          exits 0 on a sound node, a C(fix) in words, and a C(timeout) in seconds, by default 20. Type: list.'
        type: raw
        default: []
        version_added: 0.2.0
      validate_busy:
        description: 'What becomes of a node whose GPUs are in use. Before a job it is C(unfit). For a run from
          cron, C(quick) only reads it, and leaves it fit if nothing else is wrong. One of C(unfit), C(quick). Type:
          str.'
        type: raw
        default: unfit
        version_added: 0.2.0
      validate_mended:
        description: The hosts on which a person has done the fix, such as a new cable. Give it with -e. It lifts
          their tickets and ends the events so far, and each fault must still pass its test. A ticket for a new
          GPU ends with that GPU.
        type: raw
        version_added: 0.2.0
      validate_notify:
        description: 'A shell command for the controller. It runs only when a node''s verdict has changed, with
          the changes as JSON on its input. Type: str.'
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
      container_images_lock:
        description: See the role C(container_images).
        type: raw
      container_images_update:
        description: See the role C(container_images).
        type: raw
      container_images_mirrors:
        description: See the role C(container_images).
        type: raw
      container_images_logins:
        description: See the role C(container_images).
        type: raw
      container_images_insecure_registries:
        description: See the role C(container_images).
        type: raw
      container_images_podman_users:
        description: See the role C(container_images).
        type: raw
      container_images_parallel:
        description: See the role C(container_images).
        type: raw
      container_images_retries:
        description: See the role C(container_images).
        type: raw
      container_images_timeout:
        description: See the role C(container_images).
        type: raw
      container_images_keep_free:
        description: See the role C(container_images).
        type: raw
      container_images_unpack_factor:
        description: See the role C(container_images).
        type: raw
      fabric_state:
        description: See the role C(fabric).
        type: raw
      fabric_env:
        description: See the role C(fabric).
        type: raw
      fabric_qos:
        description: See the role C(fabric).
        type: raw
      fabric_shared_paths:
        description: See the role C(fabric).
        type: raw
      fabric_shared_owner:
        description: See the role C(fabric).
        type: raw
      fabric_checks:
        description: See the role C(fabric).
        type: raw
      fabric_all_pairs:
        description: See the role C(fabric).
        type: raw
      fabric_min_gb_s:
        description: See the role C(fabric).
        type: raw
      fabric_slow_share:
        description: See the role C(fabric).
        type: raw
      fabric_address:
        description: See the role C(fabric).
        type: raw
      fabric_rendezvous_port:
        description: See the role C(fabric).
        type: raw
      fabric_rccl_tests:
        description: See the role C(fabric).
        type: raw
      fabric_mpirun:
        description: See the role C(fabric).
        type: raw
      fabric_timeout:
        description: See the role C(fabric).
        type: raw
      fabric_trial_timeout:
        description: See the role C(fabric).
        type: raw
      fabric_patience:
        description: See the role C(fabric).
        type: raw
      rccl_tests_binary:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_image:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_build:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_mpi:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_repository:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_ref:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_prefix:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_rocm_path:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_make_variables:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_build_timeout:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_collective:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_min_bytes:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_max_bytes:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_factor:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_gpus:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_timeout:
        description: See the role C(rccl_tests).
        type: raw
      rccl_tests_env:
        description: See the role C(rccl_tests).
        type: raw
      slurm_gpu_state:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_gres:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_edit_conf:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_conf_dir:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_scontrol:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_interval:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_metrics_dir:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_prolog_level:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_drain:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_drain_share:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_drain_host:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_job_wait:
        description: See the role C(slurm_gpu).
        type: raw
      slurm_gpu_prove_hours:
        description: See the role C(slurm_gpu).
        type: raw
