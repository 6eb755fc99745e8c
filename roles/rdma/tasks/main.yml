---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [rdma]
  register: __rdma_preflight

- name: Install rdma-core, and set and prove the limits
  gpuops.rocm.rdma_host:
    users: "{{ omit if __rdma.rocm_users is none else __rdma.rocm_users }}"
    packages: "{{ omit if __rdma.rdma_packages is none else __rdma.rdma_packages }}"
    memlock: "{{ __rdma.rdma_memlock }}"
    nofile: "{{ __rdma.rdma_nofile }}"
    services: "{{ __rdma.rdma_services }}"
    allow_restart: "{{ __rdma.rdma_allow_restart }}"
  vars:
    __rdma: "{{ __rdma_preflight.settings }}"
  become: true
  register: __rdma_result

# A meta task takes no condition, so it is included.
- name: Log in again, to get the new limits
  ansible.builtin.include_tasks: reconnect.yml
  when: __rdma_result is changed and not ansible_check_mode  # noqa: no-handler
