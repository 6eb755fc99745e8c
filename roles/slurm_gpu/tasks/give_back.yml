---
- name: Choose where scontrol runs
  gpuops.rocm.flow:
    do: hold.route
    flow: "{{ __slurm_gpu_for }}"
  register: __slurm_gpu_route
- name: Give the node back to Slurm
  gpuops.rocm.flow:
    do: hold.give_back
  when: __slurm_gpu_route.needed
  delegate_to: "{{ __slurm_gpu_route.host | default(inventory_hostname) }}"
  become: "{{ __slurm_gpu_route.become | default(false) }}"
  check_mode: false
