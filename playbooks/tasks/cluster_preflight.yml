---
- name: Check all variables before anything changes
  gpuops.rocm.preflight:
    roles: [fabric]
    need_inventory: true
  any_errors_fatal: true
  register: __rocm_preflight

- name: Choose the hosts
  ansible.builtin.import_tasks: choose.yml
