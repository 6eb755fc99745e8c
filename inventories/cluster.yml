---
# A training cluster. Only the group gpu_nodes is touched.
gpu_nodes:
  hosts:
    node[01:16]:
  vars:
    ansible_user: ops
    rocm_users: [ops, alice]
    # To change a version later, edit it here and run gpuops.rocm.upgrade.
    amdgpu_driver_version: "30.30.4"
    rocm_allow_reboot: false # the run then says which nodes need one
    host_tuning_cpu_governor: performance
    gpu_partition_compute: SPX
    rocm_container_engine: podman
    container_engine_data_root: /data/containers
    rocm_images: [rocm/primus:v26.4]
    # Without these, a fault that most nodes share would look normal.
    rocm_expect:
      gpus: 8
      model: MI300X
      compute_partition: SPX
      rdma_ports: 8
      rdma_rate_gbit_s: 400
    validate_waivers:
      - check: pcie.link
        hosts: [node03]
        reason: A riser is on order.
        until: 2027-01-31
