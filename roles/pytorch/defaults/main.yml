---
pytorch_workspaces: []
pytorch_method: container
pytorch_devices: all
pytorch_image: docker.io/rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0
pytorch_python: python3
pytorch_dir: ~/pytorch
pytorch_allow_replace: false
