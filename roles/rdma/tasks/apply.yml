---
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
    perftest: "{{ __rdma_perftest if __rdma.rdma_perftest_build else omit }}"
    allow_restart: "{{ __rdma.rdma_allow_restart }}"
  vars:
    __rdma_perftest:
      repository: "{{ __rdma.rdma_perftest_repository }}"
      ref: "{{ __rdma.rdma_perftest_ref }}"
      rocm_path: "{{ __rdma.rdma_perftest_rocm_path }}"
  become: true
