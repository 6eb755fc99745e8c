---
# Generated from meta/settings.yml by `make docs`.
# Each type is raw because the role's first task checks the values, as people type them, and shows no secret.
argument_specs:
  main:
    short_description: Validate, then start, follow or stop a training job
    description:
      - Runs Primus or a torchrun script on fit nodes, under a supervisor that outlives the controller.
      - Afterwards C(train_report) holds C(directory), C(run) and C(summary).
    options:
      train_action:
        description: 'C(start) starts the job unless it has been started, and follows it. C(restart) starts one
          that has ended again. C(list) shows every job that the nodes know. One of C(start), C(restart), C(status),
          C(logs), C(stop), C(list). Type: str.'
        type: raw
        default: start
      train_name:
        description: 'What the job is known by. By default, its model and precision, or the name of its script or
          config. Type: str.'
        type: raw
      train_model:
        description: 'The model to pretrain with Primus and torchtitan: C(llama3.1_8B), C(llama3.1_70B), C(llama3.1_405B),
          C(deepseek_v3_16b) or C(deepseek_v3_236b). Type: str.'
        type: raw
      train_precision:
        description: 'The precision of O(train_model), C(BF16) or C(FP8). Type: str.'
        type: raw
        default: BF16
      train_config:
        description: 'In place of a model, any config of Primus, within the checkout or by its full path on the
          nodes. Type: str.'
        type: raw
      train_command:
        description: In place of a model, any command of Primus, such as C(preflight).
        type: raw
      train_script:
        description: 'In place of Primus, a script for torchrun. A full path is on the nodes. A relative one is
          a file beside the inventory or in the current folder, which is sent to them. Type: str.'
        type: raw
      train_project:
        description: 'A folder on the controller, of up to 32 MiB, which is sent to the nodes and is the job''s
          working folder. O(train_script) is then a path within it. Type: str.'
        type: raw
        version_added: 0.2.0
      train_args:
        description: More arguments for Primus or the script, as a list or a command line.
        type: raw
      train_python:
        description: 'The nodes'' Python for O(train_script). With neither this nor O(train_image), what validation
          uses. Type: str.'
        type: raw
      train_image:
        description: 'The image for O(train_script). Type: str.'
        type: raw
      train_launcher:
        description: 'C(ssh) runs on one node or several. C(kubernetes) writes a manifest, and starts nothing. One
          of C(single), C(ssh), C(slurm), C(kubernetes). Type: str.'
        type: raw
        default: ssh
      train_nodes:
        description: 'How many nodes the job needs. By default it takes all that are fit and alike. From 1 to 100000.
          Type: int.'
        type: raw
      train_gpus:
        description: 'Ranks on each node. By default, one for each GPU or partition. From 1 to 1024. Type: int.'
        type: raw
      train_env:
        description: 'Variables for the job. They win over the fabric''s file, and show in commands and reports.
          Type: dict.'
        type: raw
        default: {}
      train_secrets:
        description: 'Variables that must not show. C(HF_TOKEN) and C(WANDB_API_KEY) also come from the controller''s.
          Type: dict.'
        type: raw
        default: {}
      train_mounts:
        description: 'Folders for a container, as C(/data), C(/data:ro) or C(/mnt/a:/data), besides C(fabric_shared_paths).
          Type: list.'
        type: raw
        default: []
      train_data_dir:
        description: 'Where Primus keeps tokenizers and data. Several nodes must share it. By default, the checkout''s
          C(data). Type: str.'
        type: raw
      train_dir:
        description: 'Where each node keeps its jobs'' logs and states. With no SSH, the controller must share it.
          Type: str.'
        type: raw
        default: ~/gpuops-jobs
      train_wait:
        description: 'Seconds to follow the job for, at most. It runs on after that. By default 900, or 30 days
          where restarts need the playbook. From 0 to 2592000. Type: int.'
        type: raw
      train_patience:
        description: 'Seconds for which a node may be silent, or late to start, before the others stop. With no
          SSH, also the longest wait for Slurm to give nodes for the gate. From 5 to 86400. Type: int.'
        type: raw
        default: 300
      train_stall_seconds:
        description: 'Stop a job that prints nothing for this long; before its first step, for at least 30 minutes.
          By default a silence of 30 minutes is only reported. C(0) turns that off. From 0 to 2592000. Type: int.'
        type: raw
        version_added: 0.2.0
      train_restarts:
        description: 'How often to start the job again after a machine''s fault or a hang, with a spare for the
          bad node. From 0 to 30. Type: int.'
        type: raw
        default: 0
        version_added: 0.2.0
      train_log_lines:
        description: 'How many of each node''s last lines the action C(logs) prints. From 0 to 100000. Type: int.'
        type: raw
        default: 40
      train_price_per_gpu_hour:
        description: 'With this, the summary gives the cost, in the same currency. From 0 to 1000000000. Type: float.'
        type: raw
      train_slurm_args:
        description: More options for srun, such as C(--partition=gpu --account=team --time=8:00:00).
        type: raw
      train_kubernetes_resources:
        description: 'Each pod''s limits besides C(amd.com/gpu), such as its RDMA devices. Type: dict.'
        type: raw
        default: {}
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
      primus_release:
        description: See the role C(primus).
        type: raw
      primus_ref:
        description: See the role C(primus).
        type: raw
      primus_repository:
        description: See the role C(primus).
        type: raw
      primus_dir:
        description: See the role C(primus).
        type: raw
      primus_backend:
        description: See the role C(primus).
        type: raw
      primus_image:
        description: See the role C(primus).
        type: raw
      primus_install:
        description: See the role C(primus).
        type: raw
      primus_env_dir:
        description: See the role C(primus).
        type: raw
      primus_packages:
        description: See the role C(primus).
        type: raw
      primus_build_timeout:
        description: See the role C(primus).
        type: raw
      primus_container:
        description: See the role C(primus).
        type: raw
      primus_container_name:
        description: See the role C(primus).
        type: raw
      primus_mounts:
        description: See the role C(primus).
        type: raw
      primus_allow_recreate:
        description: See the role C(primus).
        type: raw
      primus_checks:
        description: See the role C(primus).
        type: raw
      primus_check_timeout:
        description: See the role C(primus).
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
