---
# With no host or no task to run, Ansible would exit 0. A limit hides localhost.
- name: See that there is something to check
  hosts: "{{ __rocm_pattern + (['all'] if ansible_limit is defined else []) + ['localhost'] }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Refuse a run that would check nothing
      gpuops.rocm.flow:
        do: validate.refuse_nothing_to_check
        playbook: site
        targets: "{{ query('ansible.builtin.inventory_hostnames', *__rocm_pattern) }}"
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      tags: always

- name: Bring up each node
  ansible.builtin.import_playbook: node.yml
  vars:
    __rocm_also_check: [fabric, validate, slurm_gpu]
    __rocm_site: true
    # Where validation follows, a host that fails stays in the run, so that the report can say why.
    __rocm_report_follows: &report_follows >-
      {{ not ansible_check_mode and 'validate' not in ansible_skip_tags
         and ('all' in ansible_run_tags or 'validate' in ansible_run_tags) }}

- name: Give the nodes what they need in common
  ansible.builtin.import_playbook: cluster.yml
  vars:
    __rocm_site: true
    __rocm_report_follows: *report_follows

- name: Validate the nodes
  hosts: "{{ __rocm_pattern }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  vars:
    __rocm_report_follows: *report_follows
  tasks:
    - name: Validate, and end with the reboots that are due
      block:
        - name: Validate
          ansible.builtin.import_role:
            name: gpuops.rocm.validate
          vars:
            __validate_in_playbook: true
          # A dry run has repaired nothing, so validation would only list the changes again, as failures.
          when: not ansible_check_mode
          tags: validate
      always:
        - name: Say which nodes need a reboot
          ansible.builtin.import_role:
            name: gpuops.rocm.reboot
            tasks_from: summary.yml
          when: __rocm_report_follows
          tags: always
