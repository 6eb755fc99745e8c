---
# For the flow in __slurm_gpu_for, which has asked for the node. Slurm's trouble is no failure of the host.
- name: Choose where scontrol runs
  gpuops.rocm.flow:
    do: hold.route
    flow: "{{ __slurm_gpu_for }}"
  register: __slurm_gpu_route
- name: Take the node
  when: __slurm_gpu_route.needed
  delegate_to: "{{ __slurm_gpu_route.host | default(inventory_hostname) }}"
  become: "{{ __slurm_gpu_route.become | default(false) }}"
  check_mode: false
  block:
    - name: Take the node from Slurm
      gpuops.rocm.flow:
        do: hold.take
        waits: false
    - name: Wait for Slurm's jobs to end
      gpuops.rocm.flow:
        do: hold.take
        waits: true
