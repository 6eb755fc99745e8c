---
- name: Set the RoCE classes, write the fabric's environment, and prepare the shared paths
  gpuops.rocm.fabric_host:
    state: "{{ __fabric.fabric_state }}"
    root: "{{ __fabric.rocm_root }}"
    env: "{{ __fabric.fabric_env }}"
    qos: "{{ __fabric.fabric_qos or omit }}"
    shared_paths: "{{ __fabric.fabric_shared_paths }}"
    shared_owner: "{{ __fabric.fabric_shared_owner or omit }}"
  become: true
  timeout: 900
