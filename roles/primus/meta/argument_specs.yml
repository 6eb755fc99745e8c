---
# Generated from meta/settings.yml by `make docs`.
# Each type is raw because the role's first task checks the values, as people type them, and shows no secret.
argument_specs:
  main:
    short_description: Set Primus up at a pinned release, and check it
    description:
      - Checks Primus out, provides its image or builds it on the host, and runs its GEMM benchmark and preflight.
      - Afterwards C(primus_result) holds C(verdict) and C(findings).
    options:
      primus_release:
        description: 'The release of both the checkout and the image. Type: str.'
        type: raw
        default: v26.4
      primus_ref:
        description: 'The tag, branch or commit to check out. By default the release''s tag, such as C(v26.4.0).
          Type: str.'
        type: raw
      primus_repository:
        description: 'Where to clone from. Type: str.'
        type: raw
        default: https://github.com/AMD-AGI/Primus.git
      primus_dir:
        description: 'The checkout, which jobs also write their output into. Nodes may share it. Type: str.'
        type: raw
        default: ~/Primus
      primus_backend:
        description: 'C(pytorch) is for torchtitan and Megatron, and C(maxtext) for JAX. One of C(pytorch), C(maxtext).
          Type: str.'
        type: raw
        default: pytorch
      primus_image:
        description: 'An image in place of the release''s. C(DOCKER_IMAGE), on the controller or a node, wins over
          it. Type: str.'
        type: raw
      primus_install:
        description: 'C(bare_metal) builds the stack on the host with upstream''s script, which takes hours. One
          of C(container), C(bare_metal). Type: str.'
        type: raw
        default: container
      primus_env_dir:
        description: 'Where C(bare_metal) builds. It needs tens of GB. Type: str.'
        type: raw
        default: ~/primus-env
      primus_packages:
        description: 'System packages to install first. By default git, and for C(bare_metal) a compiler, make and
          venv. Type: list.'
        type: raw
      primus_build_timeout:
        description: 'Seconds to wait for that build. It goes on after that, and a rerun waits again. From 1 to
          604800. Type: int.'
        type: raw
        default: 28800
      primus_container:
        description: 'Whether to keep a container running for work by hand. Type: bool.'
        type: raw
        default: true
      primus_container_name:
        description: 'That container''s name. Type: str.'
        type: raw
        default: training_env
      primus_mounts:
        description: 'Its folders besides the checkout and C(fabric_shared_paths), as C(/data) or C(/mnt/a:/data:ro).
          Type: list.'
        type: raw
        default: []
      primus_allow_recreate:
        description: 'Whether it may be replaced when its settings change. What runs or was installed in it is lost.
          Type: bool.'
        type: raw
        default: false
      primus_checks:
        description: 'Whether to go through the post-install checklist, which loads the GPUs for some minutes. Type:
          bool.'
        type: raw
        default: true
      primus_check_timeout:
        description: 'Seconds to wait for each of the benchmark and the preflight. From 1 to 604800. Type: int.'
        type: raw
        default: 900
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
