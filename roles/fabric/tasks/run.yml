---
# The checks across nodes. Each host that takes part is left with `findings` and `measurements` in __fabric_result.
- name: Check the variables
  gpuops.rocm.preflight:
    roles: "{{ (['container_images'] if rccl_tests_image | default('') else []) + ['rccl_tests', 'fabric'] }}"
  when: __fabric_eligible | default(true) | bool
  register: __fabric_preflight

- name: Test across nodes
  vars:
    __fabric: "{{ __fabric_preflight.settings }}"
  when:
    - __fabric_preflight.settings is defined
    - __fabric_level | default(__fabric.rocm_level) != 'quick' and __fabric.fabric_checks
  block:
    - name: List the nodes that take part
      gpuops.rocm.collective_bench:
        step: join
        facts: "{{ __fabric_facts | default({}) }}"
        backend: "{{ __fabric_backend | default('auto') }}"
        python: "{{ __fabric_python | default('') or omit }}"
        image: "{{ __fabric_image | default('') or omit }}"
        engine: "{{ __fabric.rocm_container_engine or omit }}"
        devices: "{{ __fabric_devices | default([]) }}"
        skip: "{{ __fabric_skip | default([]) }}"
        load_seconds: "{{ __fabric_load_seconds | default(0) }}"
        address: "{{ __fabric.fabric_address or omit }}"
        rendezvous_port: "{{ __fabric.fabric_rendezvous_port }}"
        shared_paths: "{{ __fabric.fabric_shared_paths }}"
        all_pairs: "{{ __fabric.fabric_all_pairs }}"
        min_gb_s: "{{ __fabric.fabric_min_gb_s }}"
        slow_share: "{{ __fabric.fabric_slow_share or omit }}"
        timeout: "{{ __fabric.fabric_timeout }}"
        trial_timeout: "{{ __fabric.fabric_trial_timeout }}"
        patience: "{{ __fabric.fabric_patience }}"
        rccl_tests:
          run: "{{ __fabric.fabric_rccl_tests }}"
          mpirun: "{{ __fabric.fabric_mpirun or omit }}"
          binary: "{{ __fabric.rccl_tests_binary or omit }}"
          prefix: "{{ __fabric.rccl_tests_prefix }}"
          image: "{{ __fabric['__rccl_tests_images'] }}"
          min_bytes: "{{ __fabric.rccl_tests_min_bytes | string }}"
          max_bytes: "{{ __fabric.rccl_tests_max_bytes | string }}"
          factor: "{{ __fabric.rccl_tests_factor }}"
          timeout: "{{ __fabric.rccl_tests_timeout }}"
          env: "{{ __fabric.rccl_tests_env }}"

    - name: Start an agent on each node
      gpuops.rocm.collective_bench:
        step: start

    - name: Measure between the nodes
      gpuops.rocm.collective_bench:
        step: run

    - name: Judge the nodes and links
      gpuops.rocm.collective_bench:
        step: report
      register: __fabric_result
