---
# Generated from meta/settings.yml by `make docs`.
# Each type is raw because the role's first task checks the values, as people type them, and shows no secret.
argument_specs:
  main:
    short_description: Install rdma-core and raise the limits that RDMA needs
    description:
      - Installs rdma-core, and sets the locked-memory and file limits of logins, services and containers.
    options:
      rdma_state:
        description: 'C(absent) removes its files, and gives Docker back its earlier limits. Packages stay. One
          of C(present), C(absent). Type: str.'
        type: raw
        default: present
        version_added: 0.2.0
      rdma_packages:
        description: 'What to install. Default is rdma-core, the verbs tools and perftest, or nothing beside a vendor''s
          OFED. Type: list.'
        type: raw
      rdma_memlock:
        description: The limit on locked memory, as C(unlimited) or a size such as C(64GiB).
        type: raw
        default: unlimited
      rdma_nofile:
        description: 'The limit on open files. From 1024 to 1073741824. Type: int.'
        type: raw
        default: 1048576
      rdma_services:
        description: 'The systemd services that start jobs. Type: list.'
        type: raw
        default:
          - ssh
          - sshd
          - slurmd
      rdma_host_provider:
        description: 'Whether our containers get the host''s libibverbs providers. By default, that stays as it
          is. Type: bool.'
        type: raw
        version_added: 0.2.0
      rdma_perftest_build:
        description: 'Whether to build perftest with ROCm, which the check C(rdma.gpu_direct) needs. An earlier
          build stays. Type: bool.'
        type: raw
        default: false
        version_added: 0.2.0
      rdma_perftest_repository:
        description: 'The git URL to build it from. Type: str.'
        type: raw
        default: https://github.com/linux-rdma/perftest.git
        version_added: 0.2.0
      rdma_perftest_ref:
        description: 'The commit or tag to build. The default is the release 26.04.17. Type: str.'
        type: raw
        default: 720b61082454e189b1f21835ec175536a944afc3
        version_added: 0.2.0
      rdma_perftest_rocm_path:
        description: 'The ROCm to build it against. Type: str.'
        type: raw
        default: /opt/rocm
        version_added: 0.2.0
      rdma_allow_restart:
        description: 'Whether Docker may be restarted, to apply the limits, while containers run. Type: bool.'
        type: raw
        default: false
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
