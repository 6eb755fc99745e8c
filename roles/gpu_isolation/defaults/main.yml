---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes its line from `/etc/environment`. One of `present`, `absent`.
gpu_isolation_state: present

# The GPUs for compute, by bus address. `auto` takes those with no screen; `all` ends the isolation.
gpu_isolation_gpus: []
