---
short_description: Reboot the nodes that need it, or say which do
description:
  - Reboots at most once a run, only with C(rocm_allow_reboot), and never while a GPU job runs.
manual: upgrades.md#reboots
example: {reboot_reason: The firmware is new., rocm_allow_reboot: true}
variables:
  reboot_reason:
    description: Your own reason for a reboot. Without one, a node reboots only if another role needs it to.
    type: str
  reboot_timeout:
    description: How many seconds a node may take to come back and finish booting.
    type: int
    default: 1800
    range: [1, 604800]
  reboot_job_wait:
    description: How many seconds to wait for running jobs to end. After that, the node is left as it is.
    type: int
    default: 0
    range: [0, 604800]
