---
argument_specs:
  main:
    short_description: Keep compute off the GPUs that drive a desktop
    description:
      - Sets C(ROCR_VISIBLE_DEVICES) for every login. With no choice of GPUs it does nothing.
    options:
      gpu_isolation_gpus:
        description: The GPUs for compute, by bus address. C(auto) takes those with no screen; C(all) ends the isolation.
        type: list
        elements: str
        default: []
