---
- name: Bring up each node
  # With no hosts Ansible would do nothing and exit 0, so localhost steps in to refuse.
  hosts: >-
    {{ 'localhost' if not groups.get('gpu_nodes', groups.all) else 'gpu_nodes' if 'gpu_nodes' in groups else 'all' }}
  gather_facts: false
  vars_files: [vars/node.yml]
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: "{{ __rocm_roles + __rocm_also_check | default([]) }}"
        need_inventory: true
      any_errors_fatal: true
      tags: always

    - name: Reach the node
      ansible.builtin.ping:
      ignore_unreachable: "{{ __rocm_report_follows | default(false) }}"
      ignore_errors: "{{ __rocm_report_follows | default(false) }}"
      register: __rocm_reached
      tags: always

    - name: Bring it up, and end with the reboots that are due
      block:
        - name: Apply the roles
          ansible.builtin.import_tasks: tasks/node.yml
          when: __rocm_reached.ping is defined
      always:
        - name: Say which nodes need a reboot
          ansible.builtin.import_role:
            name: gpuops.rocm.reboot
            tasks_from: summary.yml
          # Site says it after the report. With no report, it would not get there if every host had failed.
          when: not (__rocm_site | default(false) and __rocm_report_follows)
          tags: always
