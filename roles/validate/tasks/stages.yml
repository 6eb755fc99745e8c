---
- name: Read the node
  gpuops.rocm.node_check:
    root: "{{ __validate.rocm_root }}"
    expect: "{{ __validate['__node'].expect }}"
    users: "{{ __validate['__node'].users }}"
    images: "{{ __validate['__node'].images }}"
    engine: "{{ __validate.rocm_container_engine or omit }}"
    skip: "{{ __validate['__skip'].node_check }}"
    timeout: "{{ __validate.validate_read_timeout }}"
    history_dir: "{{ __validate.validate_history_dir }}"
  # Ansible unpacks a module into TMPDIR. In memory, that also works on a node whose disk is full.
  environment:
    TMPDIR: /dev/shm
  timeout: "{{ __validate.validate_read_timeout + __validate.validate_connect_timeout }}"
  register: __validate_node

# Included, not imported: a skipped task costs the controller about a tenth of a ping for each host.
- name: Go on to the stages that load the GPUs
  ansible.builtin.include_tasks: load.yml
  when: __validate.rocm_level != 'quick'
