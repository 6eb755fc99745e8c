---
# For one host of a play that has validated.
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [slurm_gpu]
  register: __slurm_gpu_drain_preflight

- name: Drain or resume nodes by the report
  vars:
    __slurm_gpu: "{{ __slurm_gpu_drain_preflight.settings }}"
  when: __slurm_gpu.slurm_gpu_drain
  block:
    # The exit status is the gate's. Slurm's trouble must not make a fit host look unfit.
    - name: Drain and resume
      gpuops.rocm.flow:
        do: validate.tell_slurm
      delegate_to: "{{ __slurm_gpu.slurm_gpu_drain_host or 'localhost' }}"
      become: "{{ true if __slurm_gpu.slurm_gpu_drain_host else false }}"
      ignore_unreachable: true
      ignore_errors: true # noqa: ignore-errors
      register: __slurm_gpu_drained

    - name: Say what Slurm was told
      gpuops.rocm.show:
        text: >-
          {{ __slurm_gpu_drained.summary
             | default('DRAINING FAILED: ' ~ __slurm_gpu_drained.msg | default('no message')) }}
