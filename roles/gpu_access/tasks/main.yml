---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [gpu_access]
  register: __gpu_access_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __gpu_access: "{{ __gpu_access_preflight.settings }}"
