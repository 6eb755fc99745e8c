---
- name: Bring up the nodes and validate them
  ansible.builtin.import_playbook: playbooks/site.yml
