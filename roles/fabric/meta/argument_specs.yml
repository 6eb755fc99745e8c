---
# Generated from meta/settings.yml by `make docs`.
# Each type is raw because the role's first task checks the values, as people type them, and shows no secret.
argument_specs:
  main:
    short_description: Give nodes one fabric environment, and find the bad node or link
    description:
      - Writes C(/etc/gpuops/fabric.env) and prepares shared folders.
      - With C(fabric_qos), sets up lossless RoCE on the adapters.
      - Its other variables steer the checks across nodes, which the role C(validate) runs.
    options:
      fabric_state:
        description: 'C(absent) removes the file of variables, and takes C(fabric_qos) back. Shared folders stay.
          One of C(present), C(absent). Type: str.'
        type: raw
        default: present
        version_added: 0.2.0
      fabric_env:
        description: 'Variables for the file, which win over the derived ones. An empty value leaves one out. Type:
          dict.'
        type: raw
        default: {}
      fabric_qos:
        description: 'The switches'' classes for lossless RoCE, which the adapters then get: C(dscp), C(priority),
          C(cnp_dscp) and C(cnp_priority), and optionally C(share) and C(congestion_control). Without it, no adapter
          is changed. Type: dict.'
        type: raw
        version_added: 0.2.0
      fabric_shared_paths:
        description: 'Folders that all nodes must share. A missing one is created; nothing is mounted. Type: list.'
        type: raw
        default: []
      fabric_shared_owner:
        description: 'Who owns a new shared folder. By default, the connecting user. Type: str.'
        type: raw
      fabric_checks:
        description: 'Whether the node takes part in the checks across nodes. Turn it off where machines share no
          job. Type: bool.'
        type: raw
        default: true
      fabric_all_pairs:
        description: 'Try every pair of nodes, which takes as many rounds as there are nodes. Type: bool.'
        type: raw
        default: false
      fabric_min_gb_s:
        description: 'The least bus bandwidth of an all-reduce across nodes. Two nodes have no other yardstick.
          Type: float.'
        type: raw
        default: 0
      fabric_slow_share:
        description: 'A pair is slow below this share of the faster pairs'' rate. By default 0.7, and 0.2 on the
          CPU. Type: float.'
        type: raw
      fabric_address:
        description: 'The node''s IP address. By default, that of C(NCCL_SOCKET_IFNAME), or else of the default
          route. Type: str.'
        type: raw
      fabric_rendezvous_port:
        description: 'The port on which jobs meet. Type: int.'
        type: raw
        default: 29500
      fabric_rccl_tests:
        description: 'C(auto) runs rccl-tests across nodes where it is built with MPI. With C(always), its absence
          is unknown. It takes its place, sizes and time from the C(rccl_tests_*) variables. One of C(auto), C(always),
          C(never). Type: str.'
        type: raw
        default: auto
      fabric_mpirun:
        description: 'Open MPI''s mpirun, on the host or in the image that has rccl-tests. By default it is searched
          for. Type: str.'
        type: raw
      fabric_timeout:
        description: 'Seconds for all checks across nodes. Type: int.'
        type: raw
        default: 1800
      fabric_trial_timeout:
        description: 'Seconds after which one all-reduce, with its set-up, counts as hung. Type: int.'
        type: raw
        default: 120
      fabric_patience:
        description: 'Seconds that the controller waits for a silent node. Type: int.'
        type: raw
        default: 60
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
