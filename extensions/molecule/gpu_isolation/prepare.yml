---
- name: Give a host a variable of its own
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Write it, with no line end
      ansible.builtin.copy:
        content: EDITOR=vi
        dest: /etc/environment
        mode: "0644"
