---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    fabric_shared_paths: [/data/shared]
    fabric_env: "{{ {'NCCL_DEBUG': 'WARN'} if inventory_hostname == 'used' else {} }}"
  roles:
    - gpuops.rocm.fabric
