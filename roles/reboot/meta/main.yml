---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Reboot the nodes that need it, or say which do
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
