---
# A planned, rolling reboot: an upgrade that changes nothing else. Running it is the consent to reboot.
- name: Reboot the nodes in batches
  ansible.builtin.import_playbook: upgrade.yml
  vars:
    __upgrade_only_reboot: true
