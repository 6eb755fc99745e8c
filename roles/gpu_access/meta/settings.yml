---
short_description: Let users open the GPUs
description:
  - Lets C(rocm_users) open the GPUs' device files. The access works at once, for later tasks of the same run too.
manual: bring-up.md#gpu_access
example: {rocm_users: [ops]}
variables:
  gpu_access_state:
    description: C(absent) removes the group memberships that the role has recorded, and its udev rule.
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
  gpu_access_groups:
    description: Groups that the users join besides those that own the device files.
    type: list
    elements: str
    default: [render, video]
    pattern: '\w[\w.+@-]{0,199}'
    hint: Give the name of a group, one name an item.
  gpu_access_revoke:
    description: >-
      Users who lose access to the GPUs at once, even while logged in. A process that has a GPU open keeps it.
    type: list
    elements: str
    default: []
    version_added: 0.2.0
