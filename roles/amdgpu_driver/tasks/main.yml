---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [amdgpu_driver, rocm_sdk, reboot]
  register: __amdgpu_driver_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __amdgpu_driver: "{{ __amdgpu_driver_preflight.settings }}"

- name: Record the reasons to reboot
  ansible.builtin.import_role:
    name: gpuops.rocm.reboot
    tasks_from: hand_over.yml
  vars:
    __reboot_for: amdgpu_driver
    __reboot_reasons: "{{ __amdgpu_driver_result.reboot_reasons | default([]) }}"
