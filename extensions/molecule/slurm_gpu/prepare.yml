---
- name: Give a host systemd's tools and an engine; systemd itself never starts
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Install them
      ansible.builtin.apt:
        name: [systemd, podman, crun]
        install_recommends: false
        update_cache: true

    - name: Let the user open the GPUs
      ansible.builtin.user:
        name: ops
        groups: render
        append: true
