---
- name: Stop the job's processes where its supervisor has died
  gpuops.rocm.train_job:
    stop: "{{ __train_review.stop }}"
  when: inventory_hostname in __train_review.sweep
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors

- name: Choose the settings for validation
  gpuops.rocm.flow:
    do: train.ask_gate
    runtime: "{{ __train_review.validate[inventory_hostname] }}"
    after_failure: true
    long_sweep: "{{ inventory_hostname in __train_review.long_sweep }}"
  any_errors_fatal: true
  when: inventory_hostname in __train_review.validate

- name: Validate the job's nodes
  ansible.builtin.include_role:
    name: gpuops.rocm.validate
    tasks_from: run.yml
  when: inventory_hostname in __train_review.validate

- name: Find the cause of the failure
  gpuops.rocm.flow:
    do: train.judge
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  register: __train_judged

- name: Record the nodes' faults, and read the job's state again
  gpuops.rocm.train_job:
    verdict: "{{ __train_judged.verdict }}"
    needs: "{{ __train['__train_needs'] if __train_judged.restart else {} }}"
  when: inventory_hostname in __train_judged.answering
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  register: __train_look

- name: Choose the nodes for a restart
  gpuops.rocm.flow:
    do: train.restart
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  when: __train_judged.restart
  register: __train_plan

- name: Start the job again
  ansible.builtin.include_tasks: start.yml
  when: __train_plan.record is defined

- name: Follow the new attempt
  ansible.builtin.include_tasks: follow.yml
  when: __train_plan.record is defined
