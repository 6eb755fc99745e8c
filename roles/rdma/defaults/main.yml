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

# Whether Docker may be restarted, to apply the limits, while containers run.
rdma_allow_restart: false
