---
# Generated from meta/settings.yml by `make docs`.

# Where the engine keeps images and containers. Default is the engine's own place.
# container_engine_data_root:

# Whether Docker may be restarted or upgraded while containers run.
container_engine_allow_restart: false

# Whether to turn on the SELinux boolean `container_use_devices`, so that containers can use GPUs.
container_engine_selinux_devices: false

# Whether packages that conflict with the engine's, such as `docker.io`, may be removed.
container_engine_allow_replace: false

# The oldest Docker to accept.
container_engine_docker_min_version: '24'

# The oldest Podman to accept.
container_engine_podman_min_version: '3.4'

# Whose Docker to install. `auto` takes Docker's own where it has packages for the system. One of `auto`, `upstream`,
# `distribution`.
container_engine_docker_source: auto

# Docker's package repository, or a mirror with the same folders.
container_engine_docker_repository: https://download.docker.com/linux

# The fingerprint of the signing key of Docker's repository or its mirror. Default is Docker's.
# container_engine_docker_key_fingerprint:

# Settings to merge into `/etc/docker/daemon.json`. They show in diffs, so give no secret.
container_engine_docker_settings: {}

# Who joins the group `docker`, which is equivalent to root. Default is the connecting user.
# container_engine_docker_users:
