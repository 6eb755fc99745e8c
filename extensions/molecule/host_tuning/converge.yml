---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    # The hosts see the machine's own CPU, which may be a virtual one.
    host_tuning_profile: instinct
  roles:
    - gpuops.rocm.host_tuning
