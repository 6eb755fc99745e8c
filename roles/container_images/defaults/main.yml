---
# Generated from meta/settings.yml by `make docs`.

# The lock file on the controller. A relative path starts at the inventory's folder. Commit it.
container_images_lock: .rocm-images.lock.json

# The images whose tags to resolve anew, or `all`. This is also the only way to lock `latest`.
container_images_update: []

# For a registry, one or more `HOST[:PORT][/PATH]` to try before it.
container_images_mirrors: {}

# Logins for registries and mirrors. No node keeps them. Without one, the node's own login is used. Keys: `registry`,
# `username`, `password`.
container_images_logins: []

# Hosts that may use plain HTTP or an unverified certificate. Loopback always may.
container_images_insecure_registries: []

# Users besides the connecting one whose own Podman stores get the images. Ignored with Docker.
container_images_podman_users: []

# The most nodes that pull at one time. Ansible's `forks` is a cap too. From 1 to 1000.
container_images_parallel: 8

# How many times to retry a failed pull or look-up. From 0 to 1000.
container_images_retries: 3

# The seconds that one image may take on one node, retries included. From 1 to 604800.
container_images_timeout: 3600

# The space that must be left in the engine's store after the pull.
container_images_keep_free: 10GiB

# The space that an image is assumed to need, as a multiple of its download. From 0 to 1000.
container_images_unpack_factor: 3.0
