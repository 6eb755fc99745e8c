---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Let users open the GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
