---
- name: Let the user have the GPUs of one host only
  hosts: fresh
  gather_facts: false
  become: true
  tasks:
    - name: Add the user to the groups
      ansible.builtin.user:
        name: ops
        groups: [render, video]
        append: true

    - name: Log in again
      ansible.builtin.meta: reset_connection
