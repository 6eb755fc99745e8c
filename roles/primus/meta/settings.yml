---
short_description: Set Primus up at a pinned release, and check it
description:
  - Checks Primus out, provides its image or builds it on the host, and runs its GEMM benchmark and preflight.
  - Afterwards C(primus_result) holds C(verdict) and C(findings).
manual: primus.md
needs: [container_engine, container_images]
example: {primus_release: v26.4, primus_mounts: [/data]}
variables:
  primus_release:
    description: The release of both the checkout and the image.
    type: str
    default: v26.4
    pattern: 'v?\d+(\.\d+){1,2}'
    hint: Write it like v26.4.
  primus_ref:
    description: The tag, branch or commit to check out. By default the release's tag, such as C(v26.4.0).
    type: str
    pattern: '\w[\w./+-]*'
    hint: Give a tag, a branch or a commit.
  primus_repository:
    description: Where to clone from.
    type: str
    default: https://github.com/AMD-AGI/Primus.git
  primus_dir:
    description: The checkout, which jobs also write their output into. Nodes may share it.
    type: str
    default: ~/Primus
  primus_backend:
    description: C(pytorch) is for torchtitan and Megatron, and C(maxtext) for JAX.
    type: str
    choices: [pytorch, maxtext]
    default: pytorch
  primus_image:
    description: An image in place of the release's. C(DOCKER_IMAGE), on the controller or a node, wins over it.
    type: str
  primus_install:
    description: C(bare_metal) builds the stack on the host with upstream's script, which takes hours.
    type: str
    choices: [container, bare_metal]
    default: container
  primus_env_dir:
    description: Where C(bare_metal) builds. It needs tens of GB.
    type: str
    default: ~/primus-env
  primus_packages:
    description: System packages to install first. By default git, and for C(bare_metal) a compiler, make and venv.
    type: list
    elements: str
    pattern: '\w[\w.+@-]{0,199}'
    hint: Give the name of a package, one name an item.
  primus_build_timeout:
    description: Seconds to wait for the C(bare_metal) build. The build continues after that, and a rerun waits again.
    type: int
    default: 28800
    range: [1, 604800]
  primus_container:
    description: Whether to keep a container running for interactive work. By default yes, with Docker or Podman.
    type: bool
  primus_container_name:
    description: The name of the container that O(primus_container) keeps running.
    type: str
    default: training_env
    pattern: '[A-Za-z0-9][\w.-]{1,62}'
    hint: Use letters, digits and _.-
  primus_mounts:
    description: >-
      Folders to mount in the container, as C(/data) or C(/mnt/a:/data:ro). The checkout and C(fabric_shared_paths) are
      always mounted.
    type: list
    elements: str
    default: []
  primus_allow_recreate:
    description: >-
      Whether the container may be replaced when its settings change. What runs or was installed in it is lost.
    type: bool
    default: false
  primus_checks:
    description: Whether to go through the post-install checklist, which loads the GPUs for some minutes.
    type: bool
    default: true
  primus_check_timeout:
    description: Seconds to wait for each of the benchmark and the preflight.
    type: int
    default: 900
    range: [1, 604800]
