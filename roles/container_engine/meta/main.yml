---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Install and configure Docker or Podman
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
