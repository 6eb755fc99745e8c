---
- name: Collect support bundles
  hosts: "{{ __rocm_hosts }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Check the variables
      gpuops.rocm.preflight:
        roles: [container_engine, container_images, validate]
        need_inventory: true
      any_errors_fatal: true
      register: __support_bundle_preflight

    - name: Name the folder
      ansible.builtin.set_fact:
        __support_bundle_dir: "{{ support_bundle_dir | default(now(utc=true, fmt='bundles/%Y-%m-%dT%H%M%SZ')) }}"
      run_once: true # noqa: run-once[task]

    - name: Collect and fetch
      ansible.builtin.import_tasks: tasks/bundle.yml
      vars:
        __support_bundle: "{{ __support_bundle_preflight.settings }}"

    - name: Summary
      gpuops.rocm.show:
        text: |-
          Bundles: {{ __support_bundle_dir }}
          To read them:
        playbook: diagnose
        variables:
          # As text, a path would be split at its spaces and commas.
          diagnose_paths: "{{ [__support_bundle_dir] if __support_bundle_dir is search('[\\s,]') else __support_bundle_dir }}"
      run_once: true # noqa: run-once[task]
      when: not ansible_check_mode
