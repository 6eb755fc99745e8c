---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    reboot_reason: The firmware is new.
    rocm_allow_reboot: "{{ inventory_hostname == 'used' }}"
  roles:
    - gpuops.rocm.reboot
  post_tasks:
    - name: See why each was left as it is
      ansible.builtin.assert:
        that: ("in use by" if inventory_hostname == "used" else "rocm_allow_reboot=true") in __reboot_held
