---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes the group memberships that the role has recorded, and its udev rule. One of `present`, `absent`.
gpu_access_state: present

# Groups that the users join besides those that own the device files.
gpu_access_groups:
  - render
  - video

# Users who lose access to the GPUs at once, even while logged in. A process that has a GPU open keeps it.
gpu_access_revoke: []
