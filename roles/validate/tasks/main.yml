---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine, container_images, rccl_tests, fabric, validate, slurm_gpu]
  register: __validate_preflight
  any_errors_fatal: true

# Whatever goes wrong in a stage becomes a finding, and the other hosts go on.
- name: Examine the nodes
  vars:
    __validate: "{{ __validate_preflight.settings }}"
  check_mode: false
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  block:
    - name: Run the stages
      ansible.builtin.import_tasks: stages.yml

- name: Give the verdict
  ansible.builtin.import_tasks: verdict.yml
