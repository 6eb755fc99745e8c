---
- name: Repair
  vars:
    __repair: "{{ __repair_preflight.settings }}"
    __slurm_gpu_for: repair
    __repair_own: "{{ __repair_begun.mend[inventory_hostname] }}"
  block:
    - name: Drain the nodes
      gpuops.rocm.flow:
        do: repair.drain
      delegate_to: "{{ __repair.slurm_gpu_drain_host or 'localhost' }}"
      become: "{{ true if __repair.slurm_gpu_drain_host else false }}"
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: __repair_drained

    - name: Wait, and keep the evidence
      ignore_unreachable: true
      ignore_errors: true # noqa: ignore-errors
      block:
        - name: Wait for running jobs to end
          gpuops.rocm.wait_for_jobs:
            timeout: "{{ __repair_limits.job_wait }}"
          become: true
          timeout: "{{ __repair_limits.job_wait + 300 }}"
          when: inventory_hostname in __repair_drained.wait
          register: __repair_jobs

        - name: Save a bundle
          ansible.builtin.include_tasks: bundle.yml
          vars:
            __support_bundle: "{{ __repair }}"
            __support_bundle_dir: "{{ __repair_plan.directory }}"
          when: inventory_hostname in __repair_drained.bundle and __repair_jobs.idle | default(true)

    - name: Ask Slurm for the nodes
      gpuops.rocm.flow:
        do: repair.ask_slurm
      when: inventory_hostname in __repair_drained.wait and __repair_jobs.idle is defined
      register: __repair_slurm

    - name: Take the nodes from Slurm
      ansible.builtin.include_role:
        name: gpuops.rocm.slurm_gpu
        tasks_from: take.yml
      when: __repair_slurm.takes | default(false)

    - name: Record the wait and the bundle
      gpuops.rocm.flow:
        do: repair.note_wait
        jobs: "{{ __repair_jobs }}"
        bundle: "{{ __support_bundle_fetched.dest | default('') }}"
      when: inventory_hostname in __repair_drained.wait + __repair_drained.bundle

    - name: Count the attempts
      gpuops.rocm.flow:
        do: repair.begin
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: __repair_begun

    - name: Mend
      when: inventory_hostname in __repair_begun.mend
      ignore_unreachable: true
      block:
        - name: Take the variables that the findings give
          ansible.builtin.set_fact:
            "{{ item.key }}": "{{ item.value }}" # noqa: var-naming[no-jinja]
          loop: "{{ __repair_own.variables | dict2items }}"

        - name: Run the roles
          ansible.builtin.include_role:
            name: gpuops.rocm.{{ __repair_role }}
            tasks_from: "{{ 'install.yml' if __repair_role == 'rccl_tests' else 'main.yml' }}"
          loop: "{{ __repair_own.roles }}"
          loop_control:
            loop_var: __repair_role

        - name: Note the reason to reboot
          gpuops.rocm.flow:
            do: reboot.note
            role: repair
            reasons: "{{ [__repair_own.why] if __repair_own.reboot else [] }}"

        - name: Reboot, if that is due and allowed
          ansible.builtin.include_role:
            name: gpuops.rocm.reboot
          when: not __repair_own.power_cycle

        - name: Power-cycle
          gpuops.rocm.flow:
            do: repair.power_cycle
          when: __repair_own.power_cycle
      rescue:
        - name: Keep the error for the summary
          gpuops.rocm.flow:
            do: hosts.note_failure
            name: "{{ ansible_failed_task.name }}"
            msg: "{{ ansible_failed_result.msg | default('no message') }}"

    - name: Ask for the level standard
      gpuops.rocm.flow:
        do: repair.ask_gate
        level: standard
      when: inventory_hostname in __repair_begun.prove

    - name: Validate the mended nodes
      ansible.builtin.include_role:
        name: gpuops.rocm.validate
        tasks_from: run.yml
      when: inventory_hostname in __repair_begun.prove

    - name: Judge the attempts
      gpuops.rocm.flow:
        do: repair.judge
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]

    - name: End the hold
      ansible.builtin.include_role:
        name: gpuops.rocm.slurm_gpu
        tasks_from: give_back.yml
      when: __repair_slurm.takes | default(false)

    - name: Resume the mended nodes
      gpuops.rocm.flow:
        do: repair.resume
      delegate_to: "{{ __repair.slurm_gpu_drain_host or 'localhost' }}"
      become: "{{ true if __repair.slurm_gpu_drain_host else false }}"
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]

    - name: Write the tickets
      gpuops.rocm.flow:
        do: repair.end
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: repair_report

- name: Fail the nodes that are not mended, and end with the summary
  when: repair_report is defined
  block:
    - name: Fail the nodes that are not mended
      ansible.builtin.fail:
        msg: The node is not mended. See the summary below.
      vars: {__rocm_in_summary: true}
      when: inventory_hostname in repair_report.unfit
  always:
    - name: Summary
      gpuops.rocm.show:
        text: "{{ repair_report.summary }}"
      run_once: true # noqa: run-once[task]
