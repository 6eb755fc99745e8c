---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [amdgpu_driver, rocm_sdk]
  register: __rocm_sdk_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __rocm_sdk: "{{ __rocm_sdk_preflight.settings }}"
