---
- name: Train
  # With no hosts Ansible would do nothing and exit 0, so localhost steps in to refuse.
  hosts: >-
    {{ 'localhost' if not groups.get('gpu_nodes', groups.all) else 'gpu_nodes' if 'gpu_nodes' in groups else 'all' }}
  gather_facts: false
  tasks:
    - name: Refuse an empty inventory
      gpuops.rocm.preflight:
        need_inventory: true
      when: not groups.get('gpu_nodes', groups.all)

    - name: Train
      ansible.builtin.import_role:
        name: gpuops.rocm.train
        rolespec_validate: false # its first task does that, and says more
