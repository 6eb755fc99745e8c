---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Give nodes one fabric environment, and find the bad node or link
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
