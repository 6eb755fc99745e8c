---
argument_specs:
  main:
    short_description: Let users open the GPUs
    description:
      - Lets C(rocm_users) open the GPUs' device files, in the same run.
    options:
      gpu_access_groups:
        description: Groups that the users join besides those that own the device files.
        type: list
        elements: str
        default: [render, video]
