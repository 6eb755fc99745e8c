---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine]
  register: __container_engine_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __container_engine: "{{ __container_engine_preflight.settings }}"
