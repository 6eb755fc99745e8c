---
- name: Give a host an engine and systemd's tools; systemd itself never starts
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Install them
      ansible.builtin.apt:
        name: [podman, systemd]
        update_cache: true
