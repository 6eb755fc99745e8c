---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine, rdma]
  register: __rdma_preflight

- name: Install rdma-core, and set and prove the limits
  gpuops.rocm.rdma_host:
    state: "{{ __rdma.rdma_state }}"
    users: "{{ __rdma.rocm_users }}"
    packages: "{{ __rdma.rdma_packages }}"
    memlock: "{{ __rdma.rdma_memlock }}"
    nofile: "{{ __rdma.rdma_nofile }}"
    services: "{{ __rdma.rdma_services }}"
    docker_keeps: "{{ __rdma.container_engine_docker_settings['default-ulimits'] | default({}, true) | list }}"
    host_provider: "{{ __rdma.rdma_host_provider }}"
    allow_restart: "{{ __rdma.rdma_allow_restart }}"
  vars:
    __rdma: "{{ __rdma_preflight.settings }}"
  become: true
