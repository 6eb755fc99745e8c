---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  roles:
    - role: gpuops.rocm.validate
      rocm_report_dir: "{{ inventory_dir }}/reports"
      validate_history_dir: "{{ inventory_dir }}/ledger"
      # One host is expected to have more GPUs than it has, and that is waived.
      validate_skip: [container.engine]
      rocm_expect:
        gpus: "{{ 9 if inventory_hostname == 'used' else 8 }}"
        memlock: 64KiB
      validate_waivers:
        - {check: gpu.count, reason: a part is on order, until: "2999-01-31"}
