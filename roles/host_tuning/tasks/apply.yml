---
- name: Tune the host
  gpuops.rocm.host_tuning:
    state: "{{ __host_tuning.host_tuning_state }}"
    profile: "{{ __host_tuning.host_tuning_profile }}"
    skip: "{{ __host_tuning.host_tuning_skip }}"
    kernel_parameters: "{{ __host_tuning.host_tuning_kernel_parameters }}"
    sysctls: "{{ __host_tuning.host_tuning_sysctls }}"
    huge_pages: "{{ __host_tuning.host_tuning_huge_pages or omit }}"
    cpu_governor: "{{ __host_tuning.host_tuning_cpu_governor or omit }}"
    disable_acs: "{{ omit if __host_tuning.host_tuning_disable_acs is none else __host_tuning.host_tuning_disable_acs }}"
    root: "{{ __host_tuning.rocm_root }}"
  become: true
  register: __host_tuning_result
