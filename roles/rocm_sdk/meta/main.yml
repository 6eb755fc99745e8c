---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Install releases of ROCm side by side
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
