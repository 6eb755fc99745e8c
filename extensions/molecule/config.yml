---
# Shared by all scenarios. The hosts come from the lab: run `make molecule SCENARIO=NAME`.
prerun: false
dependency:
  enabled: false
driver:
  name: default
  options:
    managed: false
ansible:
  cfg:
    defaults:
      interpreter_python: /usr/bin/python3
    ssh_connection:
      pipelining: true
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  executor:
    args:
      ansible_playbook:
        - --inventory=${LAB_INVENTORY}
        - --diff
scenario:
  test_sequence: [prepare, check, converge, idempotence, verify]
verifier:
  name: testinfra
  options:
    connection: ssh
    ssh-config: ${LAB_SSH_CONFIG}
    hosts: fresh,used
    p: no:cacheprovider
