---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Validate, then start, follow or stop a training job
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
