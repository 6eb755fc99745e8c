---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes the role's files, and restores Docker's earlier limits. Packages stay. One of `present`, `absent`.
rdma_state: present

# The packages to install. By default rdma-core, the verbs tools and perftest, or none if a vendor's OFED is
# installed.
# rdma_packages:

# The limit on locked memory, as `unlimited` or a size such as `64GiB`.
rdma_memlock: unlimited

# The limit on open files. From 1024 to 1073741824.
rdma_nofile: 1048576

# The systemd services that start jobs, and so need the limits.
rdma_services:
  - ssh
  - sshd
  - slurmd

# Whether the collection's containers get the host's libibverbs providers. By default the node's present choice is
# kept.
# rdma_host_provider:

# Whether to build perftest with ROCm, which the check `rdma.gpu_direct` needs. `false` does not remove an earlier
# build.
rdma_perftest_build: false

# The git URL to build perftest from.
rdma_perftest_repository: https://github.com/linux-rdma/perftest.git

# The commit or tag of perftest to build, by default that of the release 26.04.17.
rdma_perftest_ref: 720b61082454e189b1f21835ec175536a944afc3

# The folder of the ROCm to build perftest against.
rdma_perftest_rocm_path: /opt/rocm

# Whether Docker may be restarted, to apply the limits, while containers run.
rdma_allow_restart: false
