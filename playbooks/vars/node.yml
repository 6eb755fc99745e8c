---
# For tasks/node.yml: the roles whose variables to check first, and that they share one reboot.
__rocm_roles:
  - azure_gpu
  - amdgpu_driver
  - rocm_sdk
  - host_tuning
  - reboot
  - gpu_partition
  - gpu_access
  - gpu_isolation
  - container_engine
  - rdma
  - container_images
  - rccl_tests
__reboot_later: true
