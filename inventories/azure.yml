---
# Azure ND MI300X v5. A marketplace image keeps its driver, and a plain one gets AMD's: see docs/azure.md.
gpu_nodes:
  hosts:
    nd[01:02]:
  vars:
    ansible_user: azureuser
    # amdgpu_driver_version: "30.30.4" # to pin the driver, or replace the image's
    # rocm_sdk_version: "7.2.4" # only for jobs outside containers
    # rocm_allow_reboot: true
    rocm_images: [rocm/primus:v26.4]
    rocm_expect:
      gpus: 8
      model: MI300X
      rdma_ports: 8
      rdma_rate_gbit_s: 400
