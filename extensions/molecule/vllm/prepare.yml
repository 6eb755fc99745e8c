---
- name: Give both hosts a stand-in for systemd, and the registry an image
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Push the image
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.support.serving, vllm, "{{ lab_image }}"]
        chdir: "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      delegate_to: localhost
      become: false
      run_once: true # noqa: run-once[task]
      changed_when: true

    - name: Copy the stand-in for systemd
      ansible.builtin.copy:
        src: "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}/tests/support/serving/services.py"
        dest: /usr/local/bin/systemctl
        mode: "0755"

    - name: Enable the stand-in for systemd, and write a dummy model
      ansible.builtin.shell: |
        set -e
        ln -s systemctl /usr/local/bin/journalctl
        mkdir -p /run/systemd/system /srv/model
        echo '{"num_attention_heads": 8, "lab_parrot": "ready"}' > /srv/model/config.json
        echo weights > /srv/model/model.safetensors
      changed_when: true

- name: Give a host a cache, and a unit that an interrupted run left
  hosts: used
  gather_facts: false
  become: true
  tasks:
    - name: Write both
      ansible.builtin.shell: |
        set -e
        mkdir -p /data/hf/hub /etc/systemd/system
        touch /data/hf/hub/owners
        echo '# Written by gpuops.rocm, which will undo edits.' > /etc/systemd/system/vllm-default.service
      changed_when: true
