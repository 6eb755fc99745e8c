---
- name: Decide whether to reboot
  gpuops.rocm.flow:
    do: reboot.decide
    reasons: "{{ [__reboot.reboot_reason] | select | list }}"
    allowed: "{{ __reboot.rocm_allow_reboot }}"
  register: __reboot_decision

- name: Reboot, unless something forbids it
  gpuops.rocm.node_reboot:
    timeout: "{{ __reboot.reboot_timeout }}"
    job_wait: "{{ __reboot.reboot_job_wait }}"
  become: true
  when: __reboot_decision.reboot
