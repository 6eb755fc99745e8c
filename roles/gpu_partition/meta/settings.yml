---
short_description: Set the compute and memory partition modes of the GPUs
description:
  - Sets the modes while the GPUs are idle, and again at each boot. If you give no mode, it does nothing.
manual: tuning.md#gpu_partition
example: {gpu_partition_compute: CPX, gpu_partition_memory: NPS1}
variables:
  gpu_partition_compute:
    description: The compute mode of every GPU, which is SPX, DPX, TPX, QPX or CPX.
    type: str
  gpu_partition_memory:
    description: The memory mode of every GPU, such as NPS1 or NPS4.
    type: str
  gpu_partition_allow_reload:
    description: Whether the driver may be reloaded, which a new memory mode needs. That resets every GPU.
    type: bool
    default: false
  gpu_partition_state:
    description: C(absent) stops setting the modes at boot, and leaves the GPUs as they are.
    type: str
    choices: [present, absent]
    default: present
