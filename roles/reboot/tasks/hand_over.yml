---
- name: Note the reasons to reboot
  gpuops.rocm.flow:
    do: reboot.note
    role: "{{ __reboot_for }}"
    reasons: "{{ __reboot_reasons }}"

- name: Reboot now, unless the play does so later
  ansible.builtin.include_tasks: main.yml
  when: not __reboot_later | default(false)
