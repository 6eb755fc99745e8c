---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Find or build rccl-tests, run it and judge it
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
