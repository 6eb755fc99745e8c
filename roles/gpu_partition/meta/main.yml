---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Set the compute and memory partition modes of the GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
