---
# One pass, with at most one attempt on each node. --check ends after the plan.
- name: Repair the unfit nodes
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml, vars/node.yml]
  tags: always
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: "{{ __rocm_roles + ['fabric', 'validate', 'slurm_gpu'] }}"
        need_inventory: true
        begin: repair
      any_errors_fatal: true
      register: __repair_preflight

    - name: Check the variables of this playbook
      gpuops.rocm.flow:
        do: repair.check
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: __repair_limits

    - name: Ask for the level quick
      gpuops.rocm.flow:
        do: repair.ask_gate
        level: quick
      any_errors_fatal: true

    - name: Validate the nodes at the level quick
      ansible.builtin.include_role:
        name: gpuops.rocm.validate
        tasks_from: run.yml

    - name: Make the plan
      gpuops.rocm.flow:
        do: repair.make_plan
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: __repair_plan

    - name: Carry out the plan
      ansible.builtin.include_tasks: tasks/repair.yml
      when: __repair_plan.goes_on and not ansible_check_mode
