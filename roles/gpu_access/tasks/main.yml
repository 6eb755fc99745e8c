---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [gpu_access]
  register: __gpu_access_preflight

- name: Let the users open the GPUs
  gpuops.rocm.gpu_access:
    users: "{{ omit if __gpu_access.rocm_users is none else __gpu_access.rocm_users }}"
    groups: "{{ __gpu_access.gpu_access_groups }}"
  vars:
    __gpu_access: "{{ __gpu_access_preflight.settings }}"
  become: true
  register: __gpu_access_result

# A meta task takes no condition, so it is included.
- name: Log in again, to get the new groups
  ansible.builtin.include_tasks: reconnect.yml
  when: __gpu_access_result is changed and not ansible_check_mode  # noqa: no-handler
