---
- name: Note the reasons to reboot
  ansible.builtin.set_fact:
    __reboot_due: >-
      {{ __reboot_due | default({}) | combine({__reboot_for: __reboot_reasons})
         | dict2items | selectattr('value') | items2dict }}
  when: __reboot_reasons | length > 0 or __reboot_for in __reboot_due | default({})

- name: Act on them
  ansible.builtin.include_tasks: main.yml
  when: not __reboot_later | default(false)
