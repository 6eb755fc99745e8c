---
- name: Fit the nodes into Slurm
  # With no hosts Ansible would do nothing and exit 0, so localhost steps in to refuse. The group slurm_hosts is for
  # the controller and login nodes, whose slurm.conf must stay the same as the nodes'.
  hosts: >-
    {{ ['localhost'] if not groups.get('gpu_nodes', groups.all) else ['all'] if 'gpu_nodes' not in groups
       else ['gpu_nodes'] + (['slurm_hosts'] if 'slurm_hosts' in groups else []) }}
  gather_facts: false
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: [container_engine, rdma, validate, slurm_gpu]
        need_inventory: true
      any_errors_fatal: true
      tags: always

    - name: Apply the role
      ansible.builtin.import_role:
        name: gpuops.rocm.slurm_gpu
        rolespec_validate: false
      tags: slurm_gpu
