---
# The host `fresh` is a new install; prepare.yml adds existing state to `used`. ../config.yml has the rest.
scenario:
  name: azure_gpu
