---
short_description: Keep compute off the GPUs that drive a desktop
description:
  - Sets C(ROCR_VISIBLE_DEVICES) for every login. With no choice of GPUs it does nothing.
manual: radeon.md#gpu_isolation
example: {gpu_isolation_gpus: ["0000:03:00.0"]}
variables:
  gpu_isolation_state:
    description: C(absent) removes its line from C(/etc/environment).
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
  gpu_isolation_gpus:
    description: The GPUs for compute, by bus address. C(auto) takes those with no screen; C(all) ends the isolation.
    type: list
    elements: str
    default: []
