---
# Inside a job, our playbook gives this role run_once, so that a host costs no worker.
# A task that each host must run itself therefore has a run_once of its own.
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine, container_images, rccl_tests, fabric, validate, slurm_gpu]
    begin: validate
  any_errors_fatal: true

- name: Examine the nodes
  ansible.builtin.import_tasks: examine.yml

- name: Give the verdict
  ansible.builtin.import_tasks: verdict.yml

- name: Fail the unfit nodes, and end with the summary
  block:
    - name: Fail the unfit nodes
      ansible.builtin.fail:
        msg: The node is not fit. See the summary below.
      vars: {__rocm_in_summary: true}
      when: inventory_hostname in validate_report.unfit
      run_once: "{{ __validate_in_playbook is defined and not validate_report.unfit | default([]) }}" # noqa: run-once[task]
  always:
    - name: Summary
      ansible.builtin.import_tasks: summary.yml
