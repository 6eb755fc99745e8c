---
- name: Summary
  gpuops.rocm.show:
    text: "{{ validate_report.summary }}"
    interim: "{{ __validate_for_batch is defined and validate_report.verdict == 'pass' }}"
  run_once: true # noqa: run-once[task]
