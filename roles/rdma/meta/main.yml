---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Install rdma-core and raise the limits that RDMA needs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
