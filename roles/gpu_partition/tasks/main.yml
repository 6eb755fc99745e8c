---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [gpu_partition]
  register: __gpu_partition_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __gpu_partition: "{{ __gpu_partition_preflight.settings }}"
