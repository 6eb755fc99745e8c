---
- name: Compare the nodes, and test them together
  check_mode: false
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  block:
    - name: Compare the figures
      gpuops.rocm.flow:
        do: validate.find_slow
      run_once: true # noqa: run-once[task]
      register: __validate_slow

    - name: Measure the slow nodes again
      gpuops.rocm.flow:
        do: validate.measure_again
        slow: "{{ __validate_slow.hosts | default([]) }}"
      register: __validate_node

    - name: Choose the nodes to test together
      gpuops.rocm.flow:
        do: validate.choose_members
      run_once: true # noqa: run-once[task]
      register: __validate_members

    - name: Test the fabric
      ansible.builtin.import_role:
        name: gpuops.rocm.fabric
        tasks_from: run.yml
      vars:
        __fabric_eligible: "{{ inventory_hostname in __validate_members.hosts | default([]) }}"
        __fabric_level: "{{ __validate_node.level }}"
        __fabric_load_seconds: "{{ __validate_node.load_seconds }}"
        __fabric_facts: "{{ __validate_node.facts }}"
        __fabric_backend: "{{ __validate_node.place.backend }}"
        __fabric_python: "{{ __validate_node.place.python or '' }}"
        __fabric_image: "{{ __validate_node.place.image or '' }}"
        __fabric_devices: "{{ __validate_node.devices }}"
        __fabric_skip: "{{ __validate_node.skip }}"

    - name: Keep the fabric's result
      gpuops.rocm.flow:
        do: validate.keep_fabric
        answer: "{{ __fabric_result }}"
