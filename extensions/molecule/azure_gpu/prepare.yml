---
- name: Make one host an Azure machine
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Lay Azure's asset tag over a copy of the simulated /sys
      ansible.builtin.shell: |
        set -e
        cp -a /sys /data/sys
        mkdir -p /data/sys/class/dmi/id
        echo 7783-7084-3265-9085-8269-3286-77 > /data/sys/class/dmi/id/chassis_asset_tag
        find /data/sys -type f -name device -exec sed -i s/0x75a3/0x74b5/ {} +
        find /data/sys -type f -name properties -exec sed -i 's/^device_id 30115/device_id 29877/' {} +
        mount --bind /data/sys /sys
      changed_when: true
