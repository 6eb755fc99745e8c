---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Provide PyTorch workspaces, each on its own GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
