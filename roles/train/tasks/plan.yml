---
- name: Put the nodes through the gate
  ansible.builtin.import_tasks: validate.yml
  vars:
    __train_gate: "{{ __train_next.validate }}"

- name: Choose the nodes, and write their commands
  gpuops.rocm.train_plan:
    step: launch
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  register: __train_plan
