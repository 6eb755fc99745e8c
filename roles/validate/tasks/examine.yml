---
- name: Read the node
  ansible.builtin.import_tasks: read.yml

# Included, not imported: a skipped task costs the controller about a tenth of a ping for each host.
- name: Go on to the tests that load the GPUs
  ansible.builtin.include_tasks:
    file: load.yml
    apply:
      run_once: false
  when: inventory_hostname in __validate_read.goes_on | default([])
  run_once: "{{ __validate_read.all_done | default(false) }}" # noqa: run-once[task]
