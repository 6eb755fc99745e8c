---
# AMD's acceptance guide. Each node takes its steps by itself, so this playbook may be ended and run again.
- name: Accept the nodes
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  vars:
    __validate_goes_on: true
  tags: always
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: [container_engine, container_images, rccl_tests, fabric, validate, slurm_gpu]
        need_inventory: true
        begin: accept
      any_errors_fatal: true
      register: __accept_preflight

    - name: Check those of this playbook
      gpuops.rocm.accept_step:
        step: check
      any_errors_fatal: true
      register: __accept

    - name: Install AMD's tools
      gpuops.rocm.acceptance_tools:
        proxy: "{{ rocm_sdk_proxy | default(omit) }}"
      become: true
      any_errors_fatal: true
      ignore_unreachable: true
      when: __accept.install and __accept.action in ['start', 'restart']

    - name: Start the steps, or see to those that run
      gpuops.rocm.accept_step:
        step: start

    - name: Say how the nodes stand
      gpuops.rocm.accept_report:
        step: tell
      run_once: true # noqa: run-once[task]
      register: __accept_standing

    - name: Fail the nodes that gave no answer
      ansible.builtin.fail:
        msg: The node gave no answer. See above.
      when: __accept.action in ['status', 'stop'] and inventory_hostname in __accept_standing.silent

    - name: Follow the steps, and sign off
      ansible.builtin.include_tasks: tasks/accept.yml
      when: __accept.action in ['start', 'restart'] and not ansible_check_mode
