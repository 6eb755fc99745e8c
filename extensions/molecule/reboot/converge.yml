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
    - name: Save why each host was not rebooted
      ansible.builtin.copy:
        content: "{{ reboot_report.summary }}"
        dest: /tmp/held
        mode: "0644"
      changed_when: false # the summary repeats the command line, which molecule varies
