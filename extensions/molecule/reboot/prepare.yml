---
- name: Give a host a GPU job
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Add a GPU process to a copy of its simulated /sys # noqa: command-instead-of-module
      ansible.builtin.shell: |
        set -e
        mkdir /data/sys && cp -a /sys/. /data/sys && mount --bind /data/sys /sys
        mkdir /sys/class/kfd/kfd/proc/1 && echo 1073741824 > /sys/class/kfd/kfd/proc/1/vram_20001
      changed_when: true

    - name: Give it a boot id that differs from the controller's
      ansible.builtin.shell: | # noqa: command-instead-of-module
        set -e
        cat /proc/sys/kernel/random/uuid > /data/boot_id
        mount --bind /data/boot_id /proc/sys/kernel/random/boot_id
      changed_when: true
