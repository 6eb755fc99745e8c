---
- name: Give the nodes what they need in common
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tags: fabric
  tasks:
    - name: Check the variables and choose the hosts, unless node.yml has
      ansible.builtin.include_tasks: tasks/cluster_preflight.yml
      when: not __rocm_site | default(false)
      # Skipped once, and not for each host.
      run_once: "{{ __rocm_site | default(false) }}" # noqa: run-once[task]

    # In site.yml, a host that node.yml left alone or could not bring up is still here, for the report.
    - name: Apply the role
      when: __rocm_reached.chosen | default(false)
      ignore_unreachable: "{{ __rocm_report_follows | default(false) }}"
      block:
        - name: Prepare the fabric
          ansible.builtin.import_role:
            name: gpuops.rocm.fabric
            tasks_from: apply.yml
          vars:
            __fabric: "{{ __rocm_preflight.settings }}"
      rescue:
        - name: Keep the error for the report
          gpuops.rocm.flow:
            do: hosts.note_failure
            name: "{{ ansible_failed_task.name }}"
            msg: "{{ ansible_failed_result.msg | default('no message') }}"
          register: __rocm_reached
          failed_when: not __rocm_report_follows | default(false)
