---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [host_tuning, reboot]
  register: __host_tuning_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __host_tuning: "{{ __host_tuning_preflight.settings }}"

- name: Record the reasons to reboot
  ansible.builtin.import_role:
    name: gpuops.rocm.reboot
    tasks_from: hand_over.yml
  vars:
    __reboot_for: host_tuning
    __reboot_reasons: "{{ __host_tuning_result.reboot_reasons | default([]) }}"
