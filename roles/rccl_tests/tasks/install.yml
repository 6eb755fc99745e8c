---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [rccl_tests]
  register: __rccl_tests_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __rccl_tests: "{{ __rccl_tests_preflight.settings }}"
