---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine, rdma]
  register: __rdma_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __rdma: "{{ __rdma_preflight.settings }}"
