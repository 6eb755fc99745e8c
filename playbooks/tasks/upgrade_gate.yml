---
- name: Validate the nodes before their upgrade
  tags: always
  block:
    - name: Choose the settings for validation
      gpuops.rocm.flow:
        do: upgrade.ask_gate
      any_errors_fatal: true

    - name: Validate
      ansible.builtin.import_role:
        name: gpuops.rocm.validate
        tasks_from: run.yml

    - name: Note the verdicts
      gpuops.rocm.flow:
        do: upgrade.note_verdicts
      run_once: true # noqa: run-once[task]
