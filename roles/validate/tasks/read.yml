---
# Whatever goes wrong on a node becomes a finding, and the other hosts go on.
- name: Read the node
  gpuops.rocm.flow:
    do: validate.read
  # Ansible unpacks a module into TMPDIR. In memory, that also works on a node whose disk is full.
  environment:
    TMPDIR: /dev/shm
  check_mode: false
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  register: __validate_read
