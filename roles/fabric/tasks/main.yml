---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [fabric]
  register: __fabric_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __fabric: "{{ __fabric_preflight.settings }}"
