---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Keep compute off the GPUs that drive a desktop
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
