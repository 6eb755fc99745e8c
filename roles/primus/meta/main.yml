---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Set Primus up at a pinned release, and check it
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
