---
- name: Let the users open the GPUs
  gpuops.rocm.gpu_access:
    state: "{{ __gpu_access.gpu_access_state }}"
    users: "{{ __gpu_access.rocm_users }}"
    groups: "{{ __gpu_access.gpu_access_groups }}"
    revoke: "{{ __gpu_access.gpu_access_revoke }}"
  become: true
