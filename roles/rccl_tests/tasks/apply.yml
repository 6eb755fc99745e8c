---
- name: Provide rccl-tests, if this level needs it
  ansible.builtin.include_tasks: build.yml
  when:
    - __rccl_tests.rocm_level != 'quick'
    - __rccl_tests.rccl_tests_build != 'never'
    - __rccl_tests.rccl_tests_build == 'always' or not (__rccl_tests.rccl_tests_binary or __rccl_tests.rccl_tests_image)
