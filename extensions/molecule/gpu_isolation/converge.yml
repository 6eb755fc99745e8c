---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    gpu_isolation_gpus: "{{ ['0000:15:00.0', '65:00.0'] if inventory_hostname == 'used' else 'auto' }}"
  roles:
    - gpuops.rocm.gpu_isolation
