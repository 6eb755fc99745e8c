---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [gpu_access]
  register: __gpu_access_preflight

- name: Let the users open the GPUs
  gpuops.rocm.gpu_access:
    state: "{{ __gpu_access.gpu_access_state }}"
    users: "{{ __gpu_access.rocm_users }}"
    groups: "{{ __gpu_access.gpu_access_groups }}"
    revoke: "{{ __gpu_access.gpu_access_revoke }}"
  vars:
    __gpu_access: "{{ __gpu_access_preflight.settings }}"
  become: true
