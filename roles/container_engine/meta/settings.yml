---
short_description: Install and configure a container engine
description:
  - Installs Docker, Podman or Apptainer where it is missing or too old, and merges your settings into its own.
  - With Enroot, it adds a hook for AMD's devices to the site's own installation.
manual: bring-up.md#container_engine
example: {rocm_container_engine: docker, container_engine_data_root: /data/docker}
variables:
  container_engine_data_root:
    description: Where the engine keeps images and containers. Default is the engine's own place.
    type: str
  container_engine_allow_restart:
    description: Whether Docker may be restarted or upgraded while containers run.
    type: bool
    default: false
  container_engine_selinux_devices:
    description: Whether to turn on the SELinux boolean C(container_use_devices), so that containers can use GPUs.
    type: bool
    default: false
    version_added: 0.2.0
  container_engine_allow_replace:
    description: Whether packages that conflict with the engine's, such as C(docker.io), may be removed.
    type: bool
    default: false
  container_engine_docker_min_version:
    description: The oldest Docker to accept.
    type: raw
    documented_type: str
    default: "24"
  container_engine_podman_min_version:
    description: The oldest Podman to accept.
    type: raw
    documented_type: str
    default: "3.4"
  container_engine_docker_source:
    description: Whose Docker to install. C(auto) takes Docker's own where it has packages for the system.
    type: str
    choices: [auto, upstream, distribution]
    default: auto
  container_engine_docker_repository:
    description: Docker's package repository, or a mirror with the same folders.
    type: str
    default: https://download.docker.com/linux
  container_engine_docker_key_fingerprint:
    description: The fingerprint of the signing key of Docker's repository or its mirror. Default is Docker's.
    type: str
  container_engine_docker_settings:
    description: Settings to merge into C(/etc/docker/daemon.json). They show in diffs, so give no secret.
    type: dict
    default: {}
  container_engine_docker_users:
    description: Who joins the group C(docker), which is equivalent to root. Default is the connecting user.
    type: list
    elements: str
