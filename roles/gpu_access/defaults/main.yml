---
# Generated from meta/settings.yml by `make docs`.

# `absent` takes back the memberships that it has recorded, and its udev rule. One of `present`, `absent`.
gpu_access_state: present

# Groups that the users join besides those that own the device files.
gpu_access_groups:
  - render
  - video

# Users who lose the GPUs at once, also in open logins. A process that has a GPU open keeps it.
gpu_access_revoke: []
