---
# The host `fresh` is a new install; prepare.yml adds existing state to `used`. ../config.yml has the rest.
scenario:
  name: rocm_sdk
ansible:
  env:
    LAB_ON_FRESH: gpg gpg-agent
    LAB_ON_USED: gpg gpg-agent
