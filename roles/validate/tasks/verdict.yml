---
- name: Give the verdict
  block:
    - name: Write the report
      gpuops.rocm.flow:
        do: validate.report
      run_once: true # noqa: run-once[task]
      register: validate_report

    - name: Drain or resume the nodes in Slurm
      ansible.builtin.include_role:
        name: gpuops.rocm.slurm_gpu
        tasks_from: drain.yml
      # Not the filter bool, which takes a misspelt word for false. The role refuses that.
      when: slurm_gpu_drain | default(false, true) | string | lower not in ['false', 'no', 'off', '0']
      run_once: true # noqa: run-once[task]
  always:
    - name: Give the nodes back to Slurm
      ansible.builtin.include_role:
        name: gpuops.rocm.slurm_gpu
        tasks_from: give_back.yml
      vars:
        __slurm_gpu_for: validate
      when: validate_report.holds | default(true)
      # Skipped once, and not for each host.
      run_once: "{{ not validate_report.holds | default(true) }}" # noqa: run-once[task]
