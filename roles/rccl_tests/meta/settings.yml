---
short_description: Find or build rccl-tests, run it and judge it
description:
  - Runs an all-reduce over the node's GPUs, and fails if it is incomplete, wrong, or too slow for the GPU model.
manual: rccl-tests.md
example: {rccl_tests_max_bytes: 1G}
variables:
  rccl_tests_binary:
    description: The path of C(all_reduce_perf) or its folder. By default it is searched for.
    type: str
  rccl_tests_image:
    description: An image that holds rccl-tests. It is searched before the host. List it in C(rocm_images) too.
    type: str
  rccl_tests_build:
    description: >-
      When to build rccl-tests. C(auto) builds it if no binary or image is given or found, and the host has ROCm's
      compiler. C(always) fails if it cannot build.
    type: str
    choices: [auto, always, never]
    default: auto
  rccl_tests_mpi:
    description: >-
      Whether to also build the programs that run across nodes. C(auto) does so if the host has Open MPI and its
      headers. C(always) installs the distribution's Open MPI if the host has none.
    type: str
    choices: [auto, always, never]
    default: auto
  rccl_tests_repository:
    description: The git URL to build from.
    type: str
    default: https://github.com/ROCm/rccl-tests.git
  rccl_tests_ref:
    description: The commit or tag to build.
    type: str
    default: 40b1b17901370a7880d4a56854b5361c89f8d324
  rccl_tests_prefix:
    description: Where to install the build. The programs go into the folder C(bin) there.
    type: str
    default: /opt/gpuops/rccl-tests
  rccl_tests_rocm_path:
    description: The folder of the ROCm to build against.
    type: str
    default: /opt/rocm
  rccl_tests_make_variables:
    description: More variables for C(make), such as C(MPI) and C(MPI_HOME).
    type: dict
    default: {}
  rccl_tests_build_timeout:
    description: The seconds that fetching and building may take.
    type: int
    default: 1800
    range: [1, 604800]
  rccl_tests_collective:
    description: The collective operation to run. Only C(all_reduce) has a minimum bandwidth.
    type: str
    choices: [all_reduce, all_gather, reduce_scatter, alltoall]
    default: all_reduce
  rccl_tests_min_bytes:
    description: The smallest message size.
    type: str
    default: "8"
  rccl_tests_max_bytes:
    description: The largest message size. Bandwidth is judged at 8 GiB.
    type: str
    default: 8G
  rccl_tests_factor:
    description: Each message size is this many times the one before.
    type: int
    default: 2
  rccl_tests_gpus:
    description: How many GPUs to use. By default, all that are visible.
    type: int
  rccl_tests_timeout:
    description: The seconds that a run may take. A failed or slow run is repeated once.
    type: int
    default: 300
  rccl_tests_env:
    description: Environment variables for rccl-tests, such as C(NCCL_DEBUG).
    type: dict
    default: {}
