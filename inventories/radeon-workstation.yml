---
# The machine that you sit at, with two cards:
#   ansible-playbook site.yml -i inventories/radeon-workstation.yml -K
gpu_nodes:
  hosts:
    workstation:
      ansible_connection: local
  vars:
    rocm_container_engine: podman
    rocm_expect:
      gpus: 2 # graphics built into the processor do not count
      power_supply_watts: 1200
    validate_python: ~/venvs/rocm/bin/python # has a ROCm build of PyTorch
    validate_skip: [rccl.*]
