---
# One pass, with at most one attempt on each node. --check ends after the plan.
- name: Repair the unfit nodes
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml, vars/node.yml]
  vars:
    __validate_goes_on: true
  tags: always
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: "{{ __rocm_roles + ['fabric', 'validate', 'slurm_gpu'] }}"
        need_inventory: true
        begin: repair
      any_errors_fatal: true
      register: __repair_preflight

    - name: Check those of this playbook
      gpuops.rocm.repair_step:
        step: check
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: __repair_limits

    - name: See how the nodes are
      ansible.builtin.include_role:
        name: gpuops.rocm.validate
      vars:
        __validate_level: quick

    - name: Make the plan
      gpuops.rocm.repair_step:
        step: plan
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: __repair_plan

    - name: Carry it out
      ansible.builtin.include_tasks: tasks/repair.yml
      when: __repair_plan.goes_on and not ansible_check_mode
