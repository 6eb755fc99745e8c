---
- name: Follow the steps, which go on after Ctrl-C
  gpuops.rocm.flow:
    do: accept.follow

- name: Show how the steps have ended
  gpuops.rocm.flow:
    do: accept.tell
  run_once: true # noqa: run-once[task]
  register: __accept_standing

- name: Leave nodes that still work to a later run
  ansible.builtin.fail:
    msg: Nothing is accepted yet, since nodes are still at work. See above.
  vars: {__rocm_in_summary: true}
  any_errors_fatal: true
  run_once: true # noqa: run-once[task]
  when: __accept_standing.running | length > 0

- name: Collect the results
  gpuops.rocm.flow:
    do: accept.collect

- name: Read the nodes, test the fabric, and give the verdict
  ansible.builtin.include_role:
    name: gpuops.rocm.validate
    tasks_from: "{{ __accept_tasks }}"
  loop: [read.yml, together.yml, verdict.yml, summary.yml]
  loop_control:
    loop_var: __accept_tasks

- name: Keep the evidence
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  block:
    - name: Save a bundle
      ansible.builtin.import_tasks: bundle.yml
      vars:
        __support_bundle: "{{ __accept_preflight.settings }}"
        __support_bundle_dir: "{{ validate_report.directory }}"

- name: Keep the fabric's result
  gpuops.rocm.flow:
    do: accept.keep
    bundle: "{{ __support_bundle_fetched.dest | default('') }}"

- name: Write the sign-off
  gpuops.rocm.flow:
    do: accept.sign_off
  any_errors_fatal: true
  run_once: true # noqa: run-once[task]
  register: accept_report

- name: Fail the nodes that are not accepted, and end with the summary
  block:
    - name: Fail the nodes that are not accepted
      ansible.builtin.fail:
        msg: The node is not accepted. See the summary below.
      vars: {__rocm_in_summary: true}
      when: inventory_hostname not in accept_report.accepted
  always:
    - name: Summary
      gpuops.rocm.show:
        text: "{{ accept_report.summary }}"
      run_once: true # noqa: run-once[task]
