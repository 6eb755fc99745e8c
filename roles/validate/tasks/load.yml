---
- name: Burn in, detached
  ansible.builtin.include_tasks: burn_in.yml
  when: __validate['__detach'] and not __validate['__accepting']

- name: Run the kernels
  gpuops.rocm.validation_step:
    stage: kernels

- name: Compare the figures
  gpuops.rocm.validation_so_far:
    find: slow
  run_once: true # noqa: run-once[task]
  register: __validate_slow

- name: Measure the slow nodes again
  gpuops.rocm.validation_step:
    stage: kernels_again
    slow: "{{ __validate_slow.hosts | default([]) }}"

- name: Test RDMA from the image and from the GPUs
  gpuops.rocm.validation_step:
    stage: rdma

- name: Run rccl-tests
  gpuops.rocm.validation_step:
    stage: rccl
  register: __validate_node

- name: Choose the nodes to test together
  gpuops.rocm.validation_so_far:
    find: sound
  run_once: true # noqa: run-once[task]
  register: __validate_sound

- name: Test the fabric
  ansible.builtin.import_role:
    name: gpuops.rocm.fabric
    tasks_from: run.yml
  vars:
    __fabric_eligible: "{{ inventory_hostname in __validate_sound.hosts | default([]) }}"
    __fabric_facts: "{{ __validate_node.facts }}"
    __fabric_backend: "{{ __validate_node.place.backend }}"
    __fabric_python: "{{ __validate_node.place.python or '' }}"
    __fabric_image: "{{ __validate_node.place.image or '' }}"
    __fabric_devices: "{{ __validate.validate_devices }}"
    __fabric_skip: "{{ __validate['__skip'].fabric }}"

- name: Keep the fabric's result
  gpuops.rocm.validation_step:
    stage: fabric
    result: "{{ __fabric_result }}"
