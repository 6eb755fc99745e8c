---
# Generated from meta/settings.yml by `make docs`.

# The path of `all_reduce_perf` or its folder. By default it is searched for.
# rccl_tests_binary:

# An image that holds rccl-tests. It is searched before the host. List it in `rocm_images` too.
# rccl_tests_image:

# When to build rccl-tests. `auto` builds it if no binary or image is given or found, and the host has ROCm's
# compiler. `always` fails if it cannot build. One of `auto`, `always`, `never`.
rccl_tests_build: auto

# Whether to also build the programs that run across nodes. `auto` does so if the host has Open MPI and its headers.
# `always` installs the distribution's Open MPI if the host has none. One of `auto`, `always`, `never`.
rccl_tests_mpi: auto

# The git URL to build from.
rccl_tests_repository: https://github.com/ROCm/rccl-tests.git

# The commit or tag to build.
rccl_tests_ref: 40b1b17901370a7880d4a56854b5361c89f8d324

# Where to install the build. The programs go into the folder `bin` there.
rccl_tests_prefix: /opt/gpuops/rccl-tests

# The folder of the ROCm to build against.
rccl_tests_rocm_path: /opt/rocm

# More variables for `make`, such as `MPI` and `MPI_HOME`.
rccl_tests_make_variables: {}

# The seconds that fetching and building may take. From 1 to 604800.
rccl_tests_build_timeout: 1800

# The collective operation to run. Only `all_reduce` has a minimum bandwidth. One of `all_reduce`, `all_gather`,
# `reduce_scatter`, `alltoall`.
rccl_tests_collective: all_reduce

# The smallest message size.
rccl_tests_min_bytes: '8'

# The largest message size. Bandwidth is judged at 8 GiB.
rccl_tests_max_bytes: 8G

# Each message size is this many times the one before.
rccl_tests_factor: 2

# How many GPUs to use. By default, all that are visible.
# rccl_tests_gpus:

# The seconds that a run may take. A failed or slow run is repeated once.
rccl_tests_timeout: 300

# Environment variables for rccl-tests, such as `NCCL_DEBUG`.
rccl_tests_env: {}
