---
short_description: Provide PyTorch workspaces, each on its own GPUs
description:
  - Provides PyTorch in containers or virtual environments, and runs the kernels of C(rocm_level) in each.
manual: pytorch.md
example: {pytorch_workspaces: [{name: research, devices: 0-3}]}
variables:
  pytorch_workspaces:
    description:
      - A list of workspaces. Each has a C(name), and may have C(method), C(devices), C(share), C(env), C(image),
        C(volumes), C(python), C(index_url), C(version), C(packages) and C(state).
      - A missing key takes its value from the variable C(pytorch_KEY), if there is one.
      - Default is one named C(default), which shares its GPUs.
    type: raw
    documented_type: list
    default: []
  pytorch_method:
    description: A long-running container, or a virtual environment on the host.
    type: str
    choices: [container, venv]
    default: container
  pytorch_devices:
    description: The GPUs, such as C(0-3), or C(cpu) for none.
    type: raw
    documented_type: str
    default: all
  pytorch_image:
    description: The image of a container.
    type: str
    default: docker.io/rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0
  pytorch_python:
    description: The Python that makes a virtual environment.
    type: str
    default: python3
  pytorch_index_url:
    description: The wheel index of a virtual environment. Default is AMD's, which has wheels for each gfx target.
    type: str
  pytorch_version:
    description: >-
      The version of torch in a virtual environment, in quotes. Default is C(2.12.0+rocm7.14.1) on AMD's index, else the
      newest.
    type: raw
    documented_type: str
  pytorch_dir:
    description: The folder that holds each workspace's folder.
    type: str
    default: ~/pytorch
    pattern: '~?/[^:]+'
    hint: Give a path from / or ~/, with no colon in it.
  pytorch_allow_replace:
    description: Whether a container or environment whose settings have changed may be recreated. That ends its jobs.
    type: bool
    default: false
