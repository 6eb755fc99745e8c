---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes its files, and gives Docker back its earlier limits. Packages stay. One of `present`, `absent`.
rdma_state: present

# What to install. Default is rdma-core, the verbs tools and perftest, or nothing beside a vendor's OFED.
# rdma_packages:

# The limit on locked memory, as `unlimited` or a size such as `64GiB`.
rdma_memlock: unlimited

# The limit on open files. From 1024 to 1073741824.
rdma_nofile: 1048576

# The systemd services that start jobs.
rdma_services:
  - ssh
  - sshd
  - slurmd

# Whether our containers get the host's libibverbs providers. By default, that stays as it is.
# rdma_host_provider:

# Whether to build perftest with ROCm, which the check `rdma.gpu_direct` needs. An earlier build stays.
rdma_perftest_build: false

# The git URL to build it from.
rdma_perftest_repository: https://github.com/linux-rdma/perftest.git

# The commit or tag to build. The default is the release 26.04.17.
rdma_perftest_ref: 720b61082454e189b1f21835ec175536a944afc3

# The ROCm to build it against.
rdma_perftest_rocm_path: /opt/rocm

# Whether Docker may be restarted, to apply the limits, while containers run.
rdma_allow_restart: false
