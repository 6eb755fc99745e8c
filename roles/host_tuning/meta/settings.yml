---
short_description: Give the host the settings that its GPUs need
description:
  - Sets what the checks C(host.tuning) and C(kernel.cmdline) require, now and at each boot. It can undo all of it.
manual: tuning.md#host_tuning
example: {host_tuning_cpu_governor: performance}
variables:
  host_tuning_state:
    description: C(absent) removes the role's files, and restores the values from before its first run.
    type: str
    choices: [present, absent]
    default: present
  host_tuning_profile:
    description: >-
      The kind of host. C(auto) detects it from the GPUs. C(none) sets only what the other variables ask for.
    type: str
    choices: [auto, instinct, mi300a, virtual_machine, radeon, none]
    default: auto
  host_tuning_skip:
    description: Parts of the profile that the role must leave unchanged.
    type: list
    elements: str
    choices: [kernel_parameters, numa_balancing, huge_pages, idle_states, roce]
    default: []
  host_tuning_kernel_parameters:
    description: More kernel parameters, as a list or one line. They come last, after the node's own and the profile's.
    type: raw
    documented_type: list
    default: []
  host_tuning_sysctls:
    description: More sysctls, by name. They override the profile's.
    type: dict
    default: {}
  host_tuning_huge_pages:
    description: The mode of transparent huge pages. By default C(always) on the MI300A, and unchanged elsewhere.
    type: str
    choices: [always, madvise, never]
  host_tuning_cpu_governor:
    description: The CPUs' frequency governor, such as C(performance). By default it is unchanged.
    type: str
    pattern: '[A-Za-z]+'
    hint: Give one name, such as performance.
  host_tuning_disable_acs:
    description: >-
      Whether to turn off ACS, so that PCIe switches pass peer-to-peer traffic directly. By default the last run's
      choice, or C(false) on the first run.
    type: bool
