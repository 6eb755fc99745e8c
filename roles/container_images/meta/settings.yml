---
short_description: Pin images to digests, and pull them
description:
  - Resolves each tag in C(rocm_images) once, into a lock file, and gives every node that digest.
manual: images.md
example: {rocm_images: ["docker.io/rocm/primus:v26.4"]}
variables:
  container_images_lock:
    description: The lock file on the controller. A relative path starts at the inventory's folder. Commit it.
    type: str
    default: .rocm-images.lock.json
  container_images_update:
    description: The images whose tags to resolve anew, or C(all). This is also the only way to lock C(latest).
    type: list
    elements: str
    default: []
  container_images_mirrors:
    description: For a registry, one or more C(HOST[:PORT][/PATH]) to try before it.
    type: dict
    default: {}
  container_images_logins:
    description: Logins for registries and mirrors. No node keeps them. Without one, the node's own login is used.
    type: list
    elements: dict
    default: []
    options:
      registry:
        description: The host, such as C(docker.io).
        type: str
        required: true
      username:
        description: The user.
        type: str
        required: true
      password:
        description: The password or access token.
        type: str
        required: true
  container_images_insecure_registries:
    description: Hosts that may use plain HTTP or an unverified certificate. Loopback always may.
    type: list
    elements: str
    default: []
  container_images_podman_users:
    description: Users besides the connecting one whose own Podman stores get the images. Ignored with Docker.
    type: list
    elements: str
    default: []
  container_images_parallel:
    description: The most nodes that pull at one time. Ansible's C(forks) is a cap too.
    type: int
    default: 8
    range: [1, 1000]
  container_images_retries:
    description: How many times to retry a failed pull or look-up.
    type: int
    default: 3
    range: [0, 1000]
  container_images_timeout:
    description: The seconds that one image may take on one node, retries included.
    type: int
    default: 3600
    range: [1, 604800]
  container_images_keep_free:
    description: The space that must be left in the engine's store after the pull.
    type: str
    default: 10GiB
  container_images_unpack_factor:
    description: The space that an image is assumed to need, as a multiple of its download.
    type: float
    default: 3.0
    range: [0, 1000]
