---
- name: Start the burn-in, or go on with it
  gpuops.rocm.burn_in_step:
    step: start

- name: Follow the burn-in, which goes on after Ctrl-C
  gpuops.rocm.burn_in_step:
    step: follow

- name: Read the node again
  gpuops.rocm.validation_step:
    stage: node
  environment:
    TMPDIR: /dev/shm
