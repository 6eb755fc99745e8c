---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Bring up the driver on Azure's machines with AMD GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
