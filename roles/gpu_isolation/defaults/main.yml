---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes the role's line from `/etc/environment`. One of `present`, `absent`.
gpu_isolation_state: present

# The GPUs to use for compute, by bus address. `auto` selects the GPUs with no screen attached, and `all` ends the
# isolation.
gpu_isolation_gpus: []
