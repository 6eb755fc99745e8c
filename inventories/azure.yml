---
# Azure ND MI300X v5, from a marketplace image that has the driver.
gpu_nodes:
  hosts:
    nd[01:02]:
  vars:
    ansible_user: azureuser
    rocm_images: [rocm/primus:v26.4]
    rocm_expect:
      gpus: 8
      model: MI300X
      rdma_ports: 8
      rdma_rate_gbit_s: 400
