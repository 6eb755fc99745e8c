---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [reboot]
  register: __reboot_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __reboot: "{{ __reboot_preflight.settings }}"

- name: Say which nodes need a reboot
  ansible.builtin.import_tasks: summary.yml
  when: not __reboot_later | default(false)
