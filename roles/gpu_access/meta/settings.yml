---
short_description: Let users open the GPUs
description:
  - Lets C(rocm_users) open the GPUs' device files, in the same run.
manual: bring-up.md#gpu_access
example: {rocm_users: [ops]}
variables:
  gpu_access_state:
    description: C(absent) takes back the memberships that it has recorded, and its udev rule.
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
    description: Users who lose the GPUs at once, also in open logins. A process that has a GPU open keeps it.
    type: list
    elements: str
    default: []
    version_added: 0.2.0
