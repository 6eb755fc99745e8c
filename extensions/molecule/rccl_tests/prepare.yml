---
- name: Give both hosts stand-ins for ROCm's tools and for the upstream repository
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Pack them # noqa: run-once[task]
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.support.rccl, "{{ inventory_dir }}/rccl.tar"]
        chdir: "{{ playbook_dir }}/../../.."
        creates: "{{ inventory_dir }}/rccl.tar"
      delegate_to: localhost
      connection: local
      run_once: true

    - name: Unpack them
      ansible.builtin.unarchive:
        src: "{{ inventory_dir }}/rccl.tar"
        dest: /
      become: true

- name: Give one host its provider's build
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Copy the program
      ansible.builtin.copy:
        src: "{{ playbook_dir }}/../../../tests/support/rccl_stand_in.py"
        dest: /usr/local/bin/all_reduce_perf
        mode: "0755"
