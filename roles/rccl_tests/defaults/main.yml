---
rccl_tests_build: auto
rccl_tests_mpi: auto
rccl_tests_repository: https://github.com/ROCm/rccl-tests.git
rccl_tests_ref: 40b1b17901370a7880d4a56854b5361c89f8d324
rccl_tests_prefix: /opt/gpuops/rccl-tests
rccl_tests_rocm_path: /opt/rocm
rccl_tests_make_variables: {}
rccl_tests_build_timeout: 1800
rccl_tests_collective: all_reduce
rccl_tests_min_bytes: "8"
rccl_tests_max_bytes: 8G
rccl_tests_factor: 2
rccl_tests_timeout: 300
rccl_tests_env: {}
