---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Give the host the settings that its GPUs need
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
