---
namespace: gpuops
name: rocm
version: 0.2.0
readme: README.md
authors:
  - The gpuops.rocm maintainers
description: Bring up AMD GPU nodes, prove before each job that every node is fit, and run the job.
license:
  - GPL-3.0-or-later
tags: [amd, rocm, gpu, hpc, linux, infrastructure]
# Galaxy demands an address, and the project has no public one. Replace this before publishing.
repository: https://example.com/gpuops/rocm
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - "*__pycache__"
  - Makefile
  - ansible.cfg
  - cluster
  - collections
  - execution-environment.yml
  - context
  - extensions
  - group_vars
  - host_vars
  - playbooks/collections
  - pyproject.toml
  - reports
  - bundles
  - requirements
  - site.yml
  - tests
