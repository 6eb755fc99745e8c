---
- name: Provide PyTorch workspaces
  # With no hosts Ansible would do nothing and exit 0, so localhost steps in to refuse.
  hosts: >-
    {{ 'localhost' if not groups.get('gpu_nodes', groups.all) else 'gpu_nodes' if 'gpu_nodes' in groups else 'all' }}
  gather_facts: false
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: [container_images, pytorch]
        need_inventory: true
      any_errors_fatal: true

    - name: Provide the workspaces
      ansible.builtin.import_role:
        name: gpuops.rocm.pytorch
        rolespec_validate: false
