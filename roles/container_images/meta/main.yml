---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Pin images to digests, and pull them
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
