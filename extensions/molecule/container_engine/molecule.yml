---
# The host `fresh` is a new install; prepare.yml adds existing state to `used`. ../config.yml has the rest.
scenario:
  name: container_engine
ansible:
  env:
    LAB_ON_USED: podman crun uidmap fuse-overlayfs
