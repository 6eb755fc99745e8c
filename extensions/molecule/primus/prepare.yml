---
- name: Give both hosts a stand-in for the upstream repository
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Pack it # noqa: run-once[task]
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.support.primus, "{{ inventory_dir }}/primus.tar"]
        chdir: "{{ playbook_dir }}/../../.."
        creates: "{{ inventory_dir }}/primus.tar"
      delegate_to: localhost
      connection: local
      run_once: true

    - name: Unpack it
      ansible.builtin.unarchive:
        src: "{{ inventory_dir }}/primus.tar"
        dest: /
      become: true

    - name: Give the user the GPUs
      ansible.builtin.user:
        name: ops
        groups: [render, video]
        append: true
      become: true

    - name: Log in again
      ansible.builtin.meta: reset_connection

- name: Give one host the previous release, and a run's output
  hosts: used
  gather_facts: false
  tasks:
    - name: Clone it # noqa: command-instead-of-module
      ansible.builtin.shell: git clone -q -b v26.3.0 /srv/Primus.bundle Primus && echo mine > Primus/checkpoint
      args:
        creates: Primus
