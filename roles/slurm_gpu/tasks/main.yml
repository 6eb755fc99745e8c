---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine, rdma, validate, slurm_gpu]
  register: __slurm_gpu_preflight

- name: Make the ledger's inboxes
  gpuops.rocm.flow:
    do: ledger.share
    folder: "{{ __slurm_gpu_preflight.settings['__site_ledger'] }}"
  when:
    - __slurm_gpu_preflight.settings['__site_ledger'] is string
    - __slurm_gpu_preflight.settings.slurm_gpu_state == 'present'

- name: Write gres.conf, raise slurmd's limits, and install the check
  gpuops.rocm.slurm_node:
    state: "{{ __slurm_gpu.slurm_gpu_state }}"
    gres: "{{ __slurm_gpu.slurm_gpu_gres }}"
    edit_conf: "{{ __slurm_gpu.slurm_gpu_edit_conf }}"
    conf_dir: "{{ __slurm_gpu.slurm_gpu_conf_dir or omit }}"
    scontrol: "{{ __slurm_gpu.slurm_gpu_scontrol or omit }}"
    metrics_dir: "{{ __slurm_gpu.slurm_gpu_metrics_dir or omit }}"
    interval: "{{ __slurm_gpu.slurm_gpu_interval }}"
    memlock: "{{ __slurm_gpu.rdma_memlock }}"
    nofile: "{{ __slurm_gpu.rdma_nofile }}"
    check: "{{ __slurm_gpu['__node_check'] | combine({'host': inventory_hostname}) }}"
  vars:
    __slurm_gpu: "{{ __slurm_gpu_preflight.settings }}"
  become: true
