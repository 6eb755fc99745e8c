---
- name: Give a host a directory user, a site's own group, and a device file that only root can open
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Install a second source of users, which stands for LDAP
      ansible.builtin.apt:
        name: libnss-extrausers
        update_cache: true

    - name: Add the user and the group, and close /dev/kfd
      ansible.builtin.shell: |
        set -e
        sed -i 's/^passwd:.*/passwd: files extrausers/' /etc/nsswitch.conf
        echo 'dana:*:5001:100::/tmp:/bin/bash' > /var/lib/extrausers/passwd
        groupadd accelerators
        chgrp accelerators /dev/dri/renderD*
        chown root:root /dev/kfd
        chmod 600 /dev/kfd
      changed_when: true
