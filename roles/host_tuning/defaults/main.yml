---
host_tuning_state: present
host_tuning_profile: auto
host_tuning_skip: []
host_tuning_kernel_parameters: []
host_tuning_sysctls: {}
