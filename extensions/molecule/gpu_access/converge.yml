---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    rocm_users: "{{ ['ops', 'dana'] if inventory_hostname == 'used' else none }}"
  roles:
    - gpuops.rocm.gpu_access
  post_tasks:
    - name: Check for the new group, and open the GPU in the same run
      ansible.builtin.shell: 'getent group render | grep -qw ops && id -nG | grep -qw render && : <> /dev/kfd'  # noqa: risky-shell-pipe
      changed_when: false
