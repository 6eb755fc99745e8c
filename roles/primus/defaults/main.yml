---
# Generated from meta/settings.yml by `make docs`.

# The release of both the checkout and the image.
primus_release: v26.4

# The tag, branch or commit to check out. By default the release's tag, such as `v26.4.0`.
# primus_ref:

# Where to clone from.
primus_repository: https://github.com/AMD-AGI/Primus.git

# The checkout, which jobs also write their output into. Nodes may share it.
primus_dir: ~/Primus

# `pytorch` is for torchtitan and Megatron, and `maxtext` for JAX. One of `pytorch`, `maxtext`.
primus_backend: pytorch

# An image in place of the release's. `DOCKER_IMAGE`, on the controller or a node, wins over it.
# primus_image:

# `bare_metal` builds the stack on the host with upstream's script, which takes hours. One of `container`,
# `bare_metal`.
primus_install: container

# Where `bare_metal` builds. It needs tens of GB.
primus_env_dir: ~/primus-env

# System packages to install first. By default git, and for `bare_metal` a compiler, make and venv.
# primus_packages:

# Seconds to wait for the `bare_metal` build. The build continues after that, and a rerun waits again. From 1 to
# 604800.
primus_build_timeout: 28800

# Whether to keep a container running for interactive work. By default yes, with Docker or Podman.
# primus_container:

# The name of the container that `primus_container` keeps running.
primus_container_name: training_env

# Folders to mount in the container, as `/data` or `/mnt/a:/data:ro`. The checkout and `fabric_shared_paths` are
# always mounted.
primus_mounts: []

# Whether the container may be replaced when its settings change. What runs or was installed in it is lost.
primus_allow_recreate: false

# Whether to go through the post-install checklist, which loads the GPUs for some minutes.
primus_checks: true

# Seconds to wait for each of the benchmark and the preflight. From 1 to 604800.
primus_check_timeout: 900
