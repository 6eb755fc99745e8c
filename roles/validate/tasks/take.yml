---
- name: Take the node from Slurm
  ansible.builtin.import_role:
    name: gpuops.rocm.slurm_gpu
    tasks_from: take.yml
- name: Read the node again
  ansible.builtin.import_tasks: read.yml
