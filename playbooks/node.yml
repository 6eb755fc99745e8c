---
- name: Bring up each node
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml, vars/node.yml]
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: "{{ __rocm_roles + __rocm_also_check | default([]) }}"
        need_inventory: true
      any_errors_fatal: true
      register: __rocm_preflight
      tags: always

    - name: Go on with the GPU nodes
      ansible.builtin.import_tasks: tasks/gpu_nodes_only.yml
      vars:
        __rocm_reach: true
      tags: always

    - name: Bring up the node, and end with the reboots that are due
      block:
        - name: Apply the roles
          ansible.builtin.import_tasks: tasks/node.yml
          vars:
            __rocm_settings: "{{ __rocm_preflight.settings }}"
          when: __rocm_reached.chosen
      always:
        - name: Say which nodes need a reboot
          ansible.builtin.import_role:
            name: gpuops.rocm.reboot
            tasks_from: summary.yml
          # site.yml says this after its report. Without a report it may never get there, if every host has failed.
          when: not (__rocm_site | default(false) and __rocm_report_follows)
          tags: always
