---
# Generated from meta/settings.yml by `make docs`.

# A list of workspaces. Each has a `name`, and may have `method`, `devices`, `share`, `env`, `image`, `volumes`,
# `python`, `index_url`, `version`, `packages` and `state`. A missing key takes its value from the variable
# `pytorch_KEY`, if there is one. Default is one named `default`, which shares its GPUs.
pytorch_workspaces: []

# A long-running container, or a virtual environment on the host. One of `container`, `venv`.
pytorch_method: container

# The GPUs, such as `0-3`, or `cpu` for none.
pytorch_devices: all

# The image of a container.
pytorch_image: docker.io/rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0

# The Python that makes a virtual environment.
pytorch_python: python3

# The wheel index of a virtual environment. Default is AMD's, which has wheels for each gfx target.
# pytorch_index_url:

# The version of torch in a virtual environment, in quotes. Default is `2.12.0+rocm7.14.1` on AMD's index, else the
# newest.
# pytorch_version:

# The folder that holds each workspace's folder.
pytorch_dir: ~/pytorch

# Whether a container or environment whose settings have changed may be recreated. That ends its jobs.
pytorch_allow_replace: false
