---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [gpu_isolation]
  register: __gpu_isolation_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __gpu_isolation: "{{ __gpu_isolation_preflight.settings }}"
