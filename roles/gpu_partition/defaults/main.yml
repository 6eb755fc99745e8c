---
gpu_partition_allow_reload: false
gpu_partition_state: present
