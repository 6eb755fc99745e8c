---
galaxy_info:
  author: The gpuops.rocm maintainers
  description: Prove that each node is fit for a job, and write the report.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
