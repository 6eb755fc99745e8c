---
- name: Choose the nodes, and write their commands
  gpuops.rocm.flow:
    do: train.launch
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  register: __train_plan
