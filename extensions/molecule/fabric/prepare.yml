---
- name: Give a host its simulated tree's interface, a setting of its own, and a shared folder
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Add the interface
      ansible.builtin.command:
        cmd: ip -batch -
        stdin: |
          link add ens1 type veth peer name ens1-peer
          address add 192.0.2.7/24 dev ens1
      changed_when: true

    - name: Choose two ports for RCCL
      ansible.builtin.copy:
        dest: /etc/nccl.conf
        content: "NCCL_IB_HCA=mlx5_0,mlx5_1\n"
        mode: "0644"

    - name: Make the folder
      ansible.builtin.file:
        path: /data/shared
        state: directory
        mode: "0750"
