---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    # On the used host, the role must find the engine by itself.
    rocm_container_engine: "{{ 'podman' if inventory_hostname == 'fresh' else none }}"
    container_engine_data_root: /data/containers
  roles:
    - gpuops.rocm.container_engine
