---
- name: Give the nodes what they need in common
  # With no hosts Ansible would do nothing and exit 0, so localhost steps in to refuse.
  hosts: >-
    {{ 'localhost' if not groups.get('gpu_nodes', groups.all) else 'gpu_nodes' if 'gpu_nodes' in groups else 'all' }}
  gather_facts: false
  tags: fabric
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: [fabric]
        need_inventory: true
      any_errors_fatal: true

    # In site.yml, a host that node.yml did not reach or could not bring up is still here, for the report.
    - name: Apply the role
      when: (__rocm_reached is not defined or __rocm_reached.ping is defined) and __rocm_setup_error is not defined
      ignore_unreachable: "{{ __rocm_report_follows | default(false) }}"
      block:
        - name: Prepare the fabric
          ansible.builtin.import_role:
            name: gpuops.rocm.fabric
            rolespec_validate: false
      rescue:
        - name: Keep the error for the report
          ansible.builtin.set_fact:
            __rocm_setup_error:
              task: "{{ ansible_failed_task.name }}"
              result:
                msg: "{{ ansible_failed_result.msg | default('no message') }}"
          failed_when: not __rocm_report_follows | default(false)
