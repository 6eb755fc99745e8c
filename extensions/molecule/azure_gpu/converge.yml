---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    amdgpu_driver_late_load: true
  roles:
    - gpuops.rocm.azure_gpu
