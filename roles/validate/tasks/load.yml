---
- name: Take the node from Slurm, and see how it is now
  ansible.builtin.include_tasks: take.yml
  vars:
    __slurm_gpu_for: "{{ __validate_read.taken_for }}"
  when: __validate_read.taken_for | default('', true) | length > 0
- name: Run the tests
  check_mode: false
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  block:
    - name: Run the kernels, RDMA and rccl-tests
      gpuops.rocm.flow:
        do: validate.load
      register: __validate_load

    - name: Follow the burn-in, which goes on after Ctrl-C
      gpuops.rocm.flow:
        do: validate.follow
      when: __validate_load.detached is defined

- name: Read the node again
  ansible.builtin.import_tasks: read.yml
  when: __validate_load.detached is defined

- name: Compare the nodes, and test them together
  ansible.builtin.import_tasks: together.yml
