---
- name: Validate the nodes
  # With no hosts Ansible would do nothing and exit 0, so localhost steps in to refuse.
  hosts: >-
    {{ 'localhost' if not groups.get('gpu_nodes', groups.all) else 'gpu_nodes' if 'gpu_nodes' in groups else 'all' }}
  gather_facts: false
  tags: validate
  tasks:
    - name: Refuse an empty inventory
      gpuops.rocm.preflight:
        need_inventory: true
      when: not groups.get('gpu_nodes', groups.all)

    - name: Validate
      ansible.builtin.import_role:
        name: gpuops.rocm.validate
        rolespec_validate: false
