---
- name: Write the report
  gpuops.rocm.flow:
    do: train.report
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  register: train_report

- name: Summary
  gpuops.rocm.show:
    text: "{{ train_report.summary }}"
  run_once: true # noqa: run-once[task]

- name: Fail if the job has failed
  ansible.builtin.fail:
    msg: "{{ train_report.problem }}"
  vars: {__rocm_in_summary: true}
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  when: train_report.problem | length > 0
