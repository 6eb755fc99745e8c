---
# It reads the ledger, and contacts no node.
- name: Show the fleet's record
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Read the ledger
      gpuops.rocm.fleet_status:
      any_errors_fatal: true
      run_once: true # noqa: run-once[task]
      register: status_report
