---
# The start with no SSH. If too few of the allocated nodes are fit, these tasks come again for others.
- name: Ask Slurm for nodes to validate
  block:
    - name: Wait for Slurm to give nodes
      gpuops.rocm.flow:
        do: train_login.allocate
      run_once: true # noqa: run-once[task]
      any_errors_fatal: true
      register: __train_held

    # A fact, since Ansible hands a connection the address of a task's variable without rendering it.
    - name: Address the nodes by their Slurm names
      ansible.builtin.set_fact:
        __train_address: "{{ ansible_host }}"
        ansible_host: "{{ inventory_hostname }}" # noqa: var-naming[no-role-prefix]
      when:
        - inventory_hostname in __train_held.nodes
        - ansible_host | default(inventory_hostname) != inventory_hostname

    - name: Read the nodes through job steps
      vars:
        ansible_connection: gpuops.rocm.srun
        ansible_srun_job: "{{ __train_held.job }}"
      block:
        - name: See whether the nodes have what the job needs
          gpuops.rocm.train_job:
            needs: "{{ __train['__train_needs'] | combine({'probe': __train_held.probe}) }}"
          when: inventory_hostname in __train_held.nodes
          ignore_unreachable: true
          ignore_errors: true # noqa: ignore-errors

        - name: Choose the nodes to validate
          gpuops.rocm.flow:
            do: train_login.admit
          run_once: true # noqa: run-once[task]
          any_errors_fatal: true
          register: __train_next

        - name: Validate the allocated nodes
          ansible.builtin.import_tasks: gate.yml

    - name: See whether enough nodes are fit
      gpuops.rocm.flow:
        do: train_login.count
      run_once: true # noqa: run-once[task]
      any_errors_fatal: true
      register: __train_round

    - name: Plan the job
      ansible.builtin.include_tasks: plan.yml
      when: not __train_round.again

    - name: Queue the job
      ansible.builtin.include_tasks: start.yml
      when: not __train_round.again and not ansible_check_mode
  always:
    - name: Give the nodes back
      gpuops.rocm.flow:
        do: train_login.release
      run_once: true # noqa: run-once[task]

    - name: Restore the nodes' addresses
      ansible.builtin.set_fact:
        ansible_host: "{{ __train_address }}" # noqa: var-naming[no-role-prefix]
      when: __train_address is defined

- name: Try other nodes
  ansible.builtin.include_tasks: allocate.yml
  when: __train_round.again
