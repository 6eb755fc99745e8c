---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine, container_images, rccl_tests, fabric, validate, slurm_gpu]
    begin: validate
    run: "{{ __validate_run | default(omit) }}"
    level: "{{ __validate_level | default(omit) }}"
    accepting: "{{ __validate_accepting | default(omit) }}"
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
    - name: Read the node
      gpuops.rocm.validation_step:
        stage: node
      # Ansible unpacks a module into TMPDIR. In memory, that also works on a node whose disk is full.
      environment:
        TMPDIR: /dev/shm

    # Included, not imported: a skipped task costs the controller about a tenth of a ping for each host.
    - name: Go on to the stages that load the GPUs
      ansible.builtin.include_tasks: load.yml
      when: __validate.rocm_level != 'quick'

- name: Give the verdict
  ansible.builtin.import_tasks: verdict.yml
