---
# A training cluster. Only the group gpu_nodes is touched.
gpu_nodes:
  hosts:
    node[01:16]:
  vars:
    ansible_user: ops
    rocm_users: [ops, alice]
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
