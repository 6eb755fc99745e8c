---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    # More than a lab host can grant on one, and less on the other.
    rdma_memlock: "{{ 'unlimited' if inventory_hostname == 'fresh' else '4MiB' }}"
    rdma_nofile: "{{ 1048576 if inventory_hostname == 'fresh' else 8192 }}"
  roles:
    - gpuops.rocm.rdma
  post_tasks:
    - name: Check for the new limit in the same run
      ansible.builtin.shell: test "$(ulimit -l)" -ge 4096
      changed_when: false
