---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Serve models with vLLM, as systemd services
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
