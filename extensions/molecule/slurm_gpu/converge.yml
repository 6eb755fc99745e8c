---
# These hosts have no Slurm. tests/integration/test_slurm_admin.py tests the role with a real one.
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    slurm_gpu_metrics_dir: "{{ '/var/lib/prometheus/node-exporter' if inventory_hostname == 'used' else '' }}"
    slurm_gpu_interval: "60"
    validate_skip: pcie.acs
    validate_severity: "{{ {'host.memory': 'warn'} if inventory_hostname == 'used' else {} }}"
    rocm_expect: {host_memory: 8TiB, memlock: 64KiB} # more memory than the hosts have
  roles:
    - gpuops.rocm.slurm_gpu
