---
- name: Reboot the node, unless a run that was cut off has
  tags: always
  block:
    - name: See whether its reboot is still due
      gpuops.rocm.flow:
        do: upgrade.plan_reboot
      register: __upgrade_reboot
    - name: Reboot, unless something forbids it
      gpuops.rocm.node_reboot:
        timeout: "{{ __upgrade_preflight.settings.reboot_timeout }}"
      become: true
      ignore_unreachable: true
      when: __upgrade_reboot.due
  rescue:
    - name: Keep the error for the report
      gpuops.rocm.flow:
        do: hosts.note_failure
        name: "{{ ansible_failed_task.name }}"
        msg: "{{ ansible_failed_result.msg | default('no message') }}"
