---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    rocm_images: ["{{ lookup('env', 'LAB_IMAGE') }}"]
    container_images_keep_free: 100MiB
  roles:
    - gpuops.rocm.container_images
