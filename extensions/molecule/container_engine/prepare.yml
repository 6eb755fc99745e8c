---
- name: Give a host Podman settings that its owner wrote
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Write the owner's settings
      ansible.builtin.copy:
        dest: /etc/containers/storage.conf
        mode: "0644"
        content: |
          # The owner's own.
          [storage]
          driver = "overlay"
          runroot = "/run/owner"
          graphroot = "/var/lib/containers/storage"
