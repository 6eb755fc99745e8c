---
- name: Set up the container engine
  gpuops.rocm.container_engine:
    name: "{{ __container_engine.rocm_container_engine }}"
    data_root: "{{ __container_engine.container_engine_data_root }}"
    allow_restart: "{{ __container_engine.container_engine_allow_restart }}"
    selinux_devices: "{{ __container_engine.container_engine_selinux_devices }}"
    allow_replace: "{{ __container_engine.container_engine_allow_replace }}"
    docker_min_version: "{{ __container_engine.container_engine_docker_min_version }}"
    podman_min_version: "{{ __container_engine.container_engine_podman_min_version }}"
    docker_source: "{{ __container_engine.container_engine_docker_source }}"
    docker_repository: "{{ __container_engine.container_engine_docker_repository }}"
    docker_key_fingerprint: "{{ __container_engine.container_engine_docker_key_fingerprint }}"
    docker_settings: "{{ __container_engine.container_engine_docker_settings }}"
    docker_users: "{{ __container_engine.container_engine_docker_users }}"
    podman_users: "{{ __container_engine.rocm_users }}"
  become: true
