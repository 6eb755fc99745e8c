---
# The host `fresh` is a new install; `used` has more packages. ../config.yml has the rest.
scenario:
  name: rdma
  test_sequence: [create, check, converge, idempotence, verify, destroy]
ansible:
  env:
    LAB_ON_USED: podman crun uidmap fuse-overlayfs systemd
