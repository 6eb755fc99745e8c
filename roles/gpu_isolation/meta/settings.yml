---
short_description: Keep compute off the GPUs that drive a desktop
description:
  - Sets C(ROCR_VISIBLE_DEVICES) for every login. Without C(gpu_isolation_gpus) it does nothing.
manual: radeon.md#gpu_isolation
example: {gpu_isolation_gpus: ["0000:03:00.0"]}
variables:
  gpu_isolation_state:
    description: C(absent) removes the role's line from C(/etc/environment).
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
  gpu_isolation_gpus:
    description: >-
      The GPUs to use for compute, by bus address. C(auto) selects the GPUs with no screen attached, and C(all) ends the
      isolation.
    type: list
    elements: str
    default: []
