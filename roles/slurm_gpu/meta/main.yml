---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Fit GPU nodes into an existing Slurm
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
