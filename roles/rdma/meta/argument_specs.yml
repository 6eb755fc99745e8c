---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Install rdma-core and raise the limits that RDMA needs
    description:
      - Installs rdma-core, and sets the locked-memory and file limits of logins, services and containers.
    options:
      rdma_state:
        description: 'C(absent) removes the role''s files, and restores Docker''s earlier limits. Packages stay.
          One of C(present), C(absent). Default: C(present).'
        type: str
        version_added: 0.2.0
      rdma_packages:
        description: The packages to install. By default rdma-core, the verbs tools and perftest, or none if a vendor's
          OFED is installed.
        type: list
        elements: str
      rdma_memlock:
        description: 'The limit on locked memory, as C(unlimited) or a size such as C(64GiB). Default: C(unlimited).'
        type: str
      rdma_nofile:
        description: 'The limit on open files. From 1024 to 1073741824. Type: integer. Default: C(1048576).'
        type: raw
      rdma_services:
        description: 'The systemd services that start jobs, and so need the limits. Default: C([ssh, sshd, slurmd]).'
        type: list
        elements: str
      rdma_host_provider:
        description: 'Whether the collection''s containers get the host''s libibverbs providers. By default the
          node''s present choice is kept. Type: boolean.'
        type: raw
        version_added: 0.2.0
      rdma_perftest_build:
        description: 'Whether to build perftest with ROCm, which the check C(rdma.gpu_direct) needs. C(false) does
          not remove an earlier build. Type: boolean. Default: C(false).'
        type: raw
        version_added: 0.2.0
      rdma_perftest_repository:
        description: 'The git URL to build perftest from. Default: C(https://github.com/linux-rdma/perftest.git).'
        type: str
        version_added: 0.2.0
      rdma_perftest_ref:
        description: 'The commit or tag of perftest to build, by default that of the release 26.04.17. Default:
          C(720b61082454e189b1f21835ec175536a944afc3).'
        type: str
        version_added: 0.2.0
      rdma_perftest_rocm_path:
        description: 'The folder of the ROCm to build perftest against. Default: C(/opt/rocm).'
        type: str
        version_added: 0.2.0
      rdma_allow_restart:
        description: 'Whether Docker may be restarted, to apply the limits, while containers run. Type: boolean.
          Default: C(false).'
        type: raw
      rocm_hosts:
        description: The pattern that the playbooks target; give it with -e. By default gpu_nodes, else all.
        type: str
      rocm_users:
        description: Who may use the GPUs. By default the connecting user.
        type: list
        elements: str
      rocm_container_engine:
        description: The container engine. By default Docker or Podman, whichever is installed, else Docker. One
          of C(docker), C(podman), C(apptainer), C(enroot).
        type: str
      rocm_images:
        description: Images to pin and pull. With Apptainer or Enroot, also the paths of your own image files on
          the nodes.
        type: list
        elements: str
      rocm_image_dir:
        description: 'Where the nodes keep Apptainer''s and Enroot''s image files. If nodes share it, each image
          is converted once. Default: C(~/.local/share/gpuops/images).'
        type: str
      rocm_expect:
        description: 'The hardware and versions that a node should have. Type: dictionary.'
        type: raw
      rocm_level:
        description: 'C(quick) only reads; C(standard) also runs the kernels and rccl-tests; C(burn_in) runs them
          for long. One of C(quick), C(standard), C(burn_in). Default: C(standard).'
        type: str
      rocm_root:
        description: 'Where the node''s /sys, /proc, /dev and /etc are, such as /host in a pod, or an unpacked bundle.
          Default: C(/).'
        type: str
      rocm_report_dir:
        description: Where the controller writes this run's report. By default C(reports/<UTC time>).
        type: str
      rocm_allow_reboot:
        description: 'Whether a role may reboot a node. Type: boolean. Default: C(false).'
        type: raw
      container_engine_data_root:
        description: Where the engine keeps images and containers. Default is the engine's own place.
        type: str
      container_engine_allow_restart:
        description: 'Whether Docker may be restarted or upgraded while containers run. Type: boolean. Default:
          C(false).'
        type: raw
      container_engine_selinux_devices:
        description: 'Whether to turn on the SELinux boolean C(container_use_devices), so that containers can use
          GPUs. Type: boolean. Default: C(false).'
        type: raw
      container_engine_allow_replace:
        description: 'Whether packages that conflict with the engine''s, such as C(docker.io), may be removed. Type:
          boolean. Default: C(false).'
        type: raw
      container_engine_docker_min_version:
        description: 'The oldest Docker to accept. Default: C(''24'').'
        type: str
      container_engine_podman_min_version:
        description: 'The oldest Podman to accept. Default: C(''3.4'').'
        type: str
      container_engine_docker_source:
        description: 'Whose Docker to install. C(auto) takes Docker''s own where it has packages for the system.
          One of C(auto), C(upstream), C(distribution). Default: C(auto).'
        type: str
      container_engine_docker_repository:
        description: 'Docker''s package repository, or a mirror with the same folders. Default: C(https://download.docker.com/linux).'
        type: str
      container_engine_docker_key_fingerprint:
        description: The fingerprint of the signing key of Docker's repository or its mirror. Default is Docker's.
        type: str
      container_engine_docker_settings:
        description: 'Settings to merge into C(/etc/docker/daemon.json). They show in diffs, so give no secret.
          Type: dictionary.'
        type: raw
      container_engine_docker_users:
        description: Who joins the group C(docker), which is equivalent to root. Default is the connecting user.
        type: list
        elements: str
