---
# AMD's acceptance guide. Each node takes its steps by itself, so this playbook may be ended and run again.
- name: Accept the nodes
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tags: always
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: [container_engine, container_images, rccl_tests, fabric, validate, slurm_gpu]
        need_inventory: true
        begin: accept
      any_errors_fatal: true
      register: __accept_preflight

    - name: Check the variables of this playbook
      gpuops.rocm.flow:
        do: accept.check
      any_errors_fatal: true
      register: __accept

    - name: Install AMD's tools
      gpuops.rocm.acceptance_tools:
        mirror: "{{ rocm_sdk_mirror | default(omit) }}"
        key_fingerprint: "{{ rocm_sdk_key_fingerprint | default(omit) }}"
        proxy: "{{ rocm_sdk_proxy | default(omit) }}"
      become: true
      any_errors_fatal: true
      ignore_unreachable: true
      when: __accept.install and __accept.starts

    # Each Podman user has images of their own, and site.yml may have run with no --become.
    - name: Give this user the images
      ansible.builtin.include_role:
        name: gpuops.rocm.container_images
        apply: {ignore_unreachable: true, ignore_errors: true}
      when: __accept.starts and __accept_preflight.settings.rocm_images | length > 0

    - name: Read the node
      gpuops.rocm.flow:
        do: accept.look
      register: __accept_look
    - name: Take the node from Slurm
      ansible.builtin.include_role:
        name: gpuops.rocm.validate
        tasks_from: take.yml
      vars:
        __slurm_gpu_for: accept
      when: __accept_look.takes
    - name: Do what accept_action says
      block:
        - name: Start, query or stop the run
          gpuops.rocm.flow:
            do: accept.start

        - name: Show the progress of each node
          gpuops.rocm.flow:
            do: accept.tell
          run_once: true # noqa: run-once[task]
          register: __accept_standing

        - name: Fail the nodes that gave no answer
          ansible.builtin.fail:
            msg: The node gave no answer. See above.
          vars: {__rocm_in_summary: true}
          when: not __accept.starts and inventory_hostname in __accept_standing.silent

        - name: Follow the steps, and sign off
          ansible.builtin.include_tasks: tasks/accept.yml
          when: __accept.starts and not ansible_check_mode
      always:
        - name: Give the nodes whose steps have ended back to Slurm
          ansible.builtin.include_role:
            name: gpuops.rocm.slurm_gpu
            tasks_from: give_back.yml
          vars:
            __slurm_gpu_for: accept
          when: __accept_look.takes and inventory_hostname not in __accept_standing.running | default([])
