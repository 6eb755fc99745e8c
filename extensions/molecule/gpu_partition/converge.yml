---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    gpu_partition_compute: "{{ 'cpx' if inventory_hostname == 'used' else none }}"
  roles:
    - gpuops.rocm.gpu_partition
