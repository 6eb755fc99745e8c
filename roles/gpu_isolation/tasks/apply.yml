---
- name: Choose the GPUs for compute
  gpuops.rocm.gpu_isolation:
    state: "{{ __gpu_isolation.gpu_isolation_state }}"
    gpus: "{{ __gpu_isolation.gpu_isolation_gpus }}"
    root: "{{ __gpu_isolation.rocm_root }}"
  become: true
  when: __gpu_isolation.gpu_isolation_gpus | length > 0 or __gpu_isolation.gpu_isolation_state == 'absent'
