---
- name: Set the partition modes
  gpuops.rocm.gpu_partition:
    compute: "{{ __gpu_partition.gpu_partition_compute or omit }}"
    memory: "{{ __gpu_partition.gpu_partition_memory or omit }}"
    allow_reload: "{{ __gpu_partition.gpu_partition_allow_reload }}"
    state: "{{ __gpu_partition.gpu_partition_state }}"
    root: "{{ __gpu_partition.rocm_root }}"
  become: true
  when: __gpu_partition['__gpu_partition_asked']
