---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [gpu_isolation]
  register: __gpu_isolation_preflight

- name: Choose the GPUs for compute
  gpuops.rocm.gpu_isolation:
    state: "{{ __gpu_isolation.gpu_isolation_state }}"
    gpus: "{{ __gpu_isolation.gpu_isolation_gpus }}"
    root: "{{ __gpu_isolation.rocm_root }}"
  vars:
    __gpu_isolation: "{{ __gpu_isolation_preflight.settings }}"
  become: true
  when: __gpu_isolation.gpu_isolation_gpus | length > 0 or __gpu_isolation.gpu_isolation_state == 'absent'
