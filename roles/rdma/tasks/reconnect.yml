---
- name: Close the SSH connection
  ansible.builtin.meta: reset_connection
