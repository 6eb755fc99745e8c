---
- name: Give the user the GPUs, and the registry an image
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Push the image
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.support.serving, pytorch, "{{ lab_image }}"]
        chdir: "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      delegate_to: localhost
      become: false
      run_once: true # noqa: run-once[task]
      changed_when: true

    - name: Let the user have the GPUs
      ansible.builtin.user:
        name: ops
        groups: [render, video]
        append: true

    - name: Log in again
      ansible.builtin.meta: reset_connection

- name: Give a host a user's file in a workspace's folder
  hosts: used
  gather_facts: false
  tasks:
    - name: Write it
      ansible.builtin.shell: mkdir -p pytorch/one && echo mine > pytorch/one/train.py
      changed_when: true
