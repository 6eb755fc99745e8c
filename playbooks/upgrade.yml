---
# Applies the inventory to the nodes in batches, and stops at the first batch that is worse than before.
- name: Validate the nodes as they are
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml, vars/node.yml]
  tags: always
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: "{{ __rocm_roles + ['fabric', 'validate', 'slurm_gpu'] }}"
        need_inventory: true
        begin: upgrade
      any_errors_fatal: true
      register: __upgrade_preflight

    - name: Read the sizes of the batches
      gpuops.rocm.flow:
        do: upgrade.plan
        only_reboots: "{{ __upgrade_only_reboot | default(false) }}"
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: __upgrade_plan

    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose.yml
      vars:
        __rocm_report_follows: "{{ not ansible_check_mode }}"

    - name: Pass the batches and the hosts to the next play
      ansible.builtin.set_fact:
        __upgrade_batches: "{{ __upgrade_plan.batches }}"
        __upgrade_left_alone: "{{ __rocm_choice.left_alone | map('regex_replace', '^', '!') | list }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      delegate_facts: true

    - name: Validate
      ansible.builtin.include_tasks: tasks/upgrade_gate.yml
      when: not ansible_check_mode

- name: Upgrade a batch
  hosts: >-
    {{ __rocm_pattern + (hostvars.localhost['__upgrade_left_alone'] | default([]) if hostvars is defined else []) }}
  serial: "{{ hostvars.localhost['__upgrade_batches'] | default(1) if hostvars is defined else 1 }}"
  gather_facts: false
  vars_files: [vars/hosts.yml, vars/node.yml]
  vars:
    __rocm_report_follows: "{{ not ansible_check_mode }}"
  tasks:
    - name: Upgrade the batch
      vars:
        __slurm_gpu_for: upgrade
      block:
        - name: Record the state before the upgrade
          tags: always
          block:
            - name: Ask Slurm for the node
              gpuops.rocm.flow:
                do: upgrade.ask_slurm
              register: __upgrade_slurm
            - name: Take the node from Slurm
              ansible.builtin.include_role:
                name: gpuops.rocm.slurm_gpu
                tasks_from: take.yml
                apply: {tags: always}
              when: __upgrade_slurm.takes
            - name: Wait for running jobs to end
              gpuops.rocm.wait_for_jobs:
                timeout: "{{ __upgrade_preflight.settings.reboot_job_wait }}"
              become: true
              ignore_unreachable: true
              ignore_errors: true # noqa: ignore-errors
              when: not __upgrade_slurm.is_done
              register: __upgrade_jobs

            - name: Record whether the jobs have ended
              gpuops.rocm.flow:
                do: upgrade.note_jobs
                jobs: "{{ __upgrade_jobs }}"

            - name: See whether a job kept a node from being measured
              gpuops.rocm.flow:
                do: upgrade.select
              run_once: true # noqa: run-once[task]
              register: __upgrade_batch

            - name: Validate again
              ansible.builtin.include_tasks: tasks/upgrade_gate.yml
              when: __upgrade_batch.measure_again

            - name: Store the results from before the upgrade
              gpuops.rocm.flow:
                do: upgrade.keep_before
                hosts: "{{ __upgrade_batch.hosts }}"
              run_once: true # noqa: run-once[task]

        - name: Apply the roles
          ansible.builtin.import_tasks: tasks/node.yml
          vars:
            __rocm_settings: "{{ __upgrade_preflight.settings }}"
          when: inventory_hostname in __upgrade_batch.hosts and not __upgrade_only_reboot | default(false)
        - name: Reboot
          ansible.builtin.include_tasks: tasks/reboot.yml
          when: inventory_hostname in __upgrade_batch.hosts and __upgrade_only_reboot | default(false)
          tags: always

        - name: Judge the batch
          when: __upgrade_batch.hosts | length > 0 and not ansible_check_mode
          tags: always
          block:
            - name: Prepare to validate the batch
              gpuops.rocm.flow:
                do: upgrade.ask_proof
                hosts: "{{ __upgrade_batch.hosts }}"
              any_errors_fatal: true

            - name: Validate
              ansible.builtin.import_role:
                name: gpuops.rocm.validate
                tasks_from: run.yml
              vars:
                __validate_for_batch: true

            - name: Compare with before
              gpuops.rocm.flow:
                do: upgrade.compare_with_before
                hosts: "{{ __upgrade_batch.hosts }}"
              run_once: true # noqa: run-once[task]
              register: __upgrade_after

            - name: Stop if the batch is worse than before
              gpuops.rocm.flow:
                do: upgrade.end
              run_once: true # noqa: run-once[task]
              any_errors_fatal: true
              when: __upgrade_after.stop

      always:
        - name: Give the node back to Slurm
          ansible.builtin.include_role:
            name: gpuops.rocm.slurm_gpu
            tasks_from: give_back.yml
            apply: {tags: always}
          when: __upgrade_slurm.takes | default(false)
          tags: always
- name: Say how the upgrade went
  hosts: "{{ __rocm_pattern }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tags: always
  tasks:
    - name: Fail the nodes that were left out, and end with the summary
      when: not ansible_check_mode
      block:
        - name: Fail the nodes that were left out
          ansible.builtin.fail:
            msg: The node is not done. See the summary below.
          vars: {__rocm_in_summary: true}
          when:
            - inventory_hostname not in __upgrade_after.done | default([])
            - not __upgrade_slurm.is_done | default(false)
      always:
        - name: Summary
          gpuops.rocm.flow:
            do: upgrade.end
          run_once: true # noqa: run-once[task]

    - name: Say which nodes would reboot
      ansible.builtin.import_role:
        name: gpuops.rocm.reboot
        tasks_from: summary.yml
      when: ansible_check_mode
