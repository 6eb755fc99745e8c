---
container_engine_allow_restart: false
container_engine_allow_replace: false
container_engine_docker_min_version: "24"
container_engine_podman_min_version: "3.4"
container_engine_docker_source: auto
container_engine_docker_repository: https://download.docker.com/linux
container_engine_docker_settings: {}
