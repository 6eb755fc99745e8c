---
# Generated from meta/settings.yml by `make docs`.

# `absent` removes the role's files, and restores the values from before its first run. One of `present`, `absent`.
host_tuning_state: present

# The kind of host. `auto` detects it from the GPUs. `none` sets only what the other variables ask for. One of `auto`,
# `instinct`, `mi300a`, `virtual_machine`, `radeon`, `none`.
host_tuning_profile: auto

# Parts of the profile that the role must leave unchanged. One of `kernel_parameters`, `numa_balancing`, `huge_pages`,
# `idle_states`, `roce`.
host_tuning_skip: []

# More kernel parameters, as a list or one line. They come last, after the node's own and the profile's.
host_tuning_kernel_parameters: []

# More sysctls, by name. They override the profile's.
host_tuning_sysctls: {}

# The mode of transparent huge pages. By default `always` on the MI300A, and unchanged elsewhere. One of `always`,
# `madvise`, `never`.
# host_tuning_huge_pages:

# The CPUs' frequency governor, such as `performance`. By default it is unchanged.
# host_tuning_cpu_governor:

# Whether to turn off ACS, so that PCIe switches pass peer-to-peer traffic directly. By default the last run's choice,
# or `false` on the first run.
# host_tuning_disable_acs:
