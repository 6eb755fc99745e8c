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
        playbook: validate
        targets: "{{ query('ansible.builtin.inventory_hostnames', *__rocm_pattern) }}"
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      tags: always

- name: Validate the nodes
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tags: validate
  tasks:
    - name: Refuse an empty inventory
      gpuops.rocm.preflight:
        need_inventory: true
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]

    - name: See whether all hosts are nodes of one job
      gpuops.rocm.flow:
        do: validate.choose_way
      run_once: true # noqa: run-once[task]
      register: __rocm_way

    - name: Validate
      ansible.builtin.import_role:
        name: gpuops.rocm.validate
      vars:
        __validate_in_playbook: true
      run_once: "{{ __rocm_way.for_all | default(false) }}" # noqa: run-once[task]
