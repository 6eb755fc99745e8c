---
# As the user who will run it, whose PATH may hold it already.
- name: Look for rccl-tests
  gpuops.rocm.rccl_build: &build
    repository: "{{ __rccl_tests.rccl_tests_repository }}"
    ref: "{{ __rccl_tests.rccl_tests_ref }}"
    prefix: "{{ __rccl_tests.rccl_tests_prefix }}"
    rocm_path: "{{ __rccl_tests.rccl_tests_rocm_path }}"
    make_variables: "{{ __rccl_tests.rccl_tests_make_variables }}"
    mpi: "{{ __rccl_tests.rccl_tests_mpi }}"
    force: "{{ __rccl_tests.rccl_tests_build == 'always' }}"
    timeout: "{{ __rccl_tests.rccl_tests_build_timeout }}"
  check_mode: true
  diff: false
  changed_when: false
  register: __rccl_tests_found

# In check mode, the next task names the build.
- name: Install the build tools
  gpuops.rocm.packages:
    names: "{{ __rccl_tests_found.packages }}"
  become: true
  when: __rccl_tests_found.packages | length > 0 and not ansible_check_mode

- name: Build and install rccl-tests
  gpuops.rocm.rccl_build: *build
  become: true
  when: __rccl_tests_found.due
