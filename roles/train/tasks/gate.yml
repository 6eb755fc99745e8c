---
- name: Choose the settings for validation
  gpuops.rocm.flow:
    do: train.ask_gate
    runtime: "{{ __train_next.validate[inventory_hostname] }}"
    after_failure: false
  any_errors_fatal: true
  when: inventory_hostname in __train_next.validate

- name: Validate the job's nodes
  ansible.builtin.include_role:
    name: gpuops.rocm.validate
    tasks_from: run.yml
  when: inventory_hostname in __train_next.validate
