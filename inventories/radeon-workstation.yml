---
# The machine that you sit at, with one card for the desktop and one for compute (see docs/radeon.md):
#   ansible-playbook gpuops.rocm.site -i inventories/radeon-workstation.yml -K
gpu_nodes:
  hosts:
    workstation:
      ansible_connection: local
  vars:
    rocm_container_engine: podman
    gpu_isolation_gpus: auto # the cards with no screen plugged in
    rocm_expect:
      gpus: 2 # graphics built into the processor do not count
      power_supply_watts: 1200
    validate_python: ~/venvs/rocm/bin/python # has a ROCm build of PyTorch
    # validate_devices: ["0000:06:00.0"] # the compute card, or the hidden one is reported as not tested
    validate_skip: [rccl.*]
