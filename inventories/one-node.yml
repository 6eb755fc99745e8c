---
# One rented server. A driver that works is kept; otherwise one is installed:
#   ansible-playbook gpuops.rocm.site -i inventories/one-node.yml
gpu_nodes:
  hosts:
    gpu01:
      ansible_host: 203.0.113.10
  vars:
    ansible_user: ubuntu # needs sudo; add -K if that asks for a password
    rocm_expect: {gpus: 8, model: MI355X}
    # Pinned on the first run, in a lock file beside this one. The kernels run in it.
    rocm_images: [rocm/primus:v26.4]
