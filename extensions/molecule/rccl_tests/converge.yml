---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    rocm_level: standard
    rccl_tests_repository: /srv/rccl-tests.bundle
    rccl_tests_ref: v1
  roles:
    - gpuops.rocm.rccl_tests
