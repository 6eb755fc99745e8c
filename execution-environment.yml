---
# An image for AWX and ansible-navigator. In a clone:
#   ansible-galaxy collection build && ansible-builder build --tag gpuops-rocm-ee
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core==2.19.15
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: gpuops-rocm-0.2.0.tar.gz
        type: file
  system:
    - openssh-clients
    - sshpass
additional_build_files:
  - src: gpuops-rocm-0.2.0.tar.gz
    dest: .
  - src: examples/ansible.cfg
    dest: .
additional_build_steps:
  append_final:
    - COPY _build/ansible.cfg /etc/ansible/ansible.cfg
