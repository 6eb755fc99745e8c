---
- name: Provide a working driver
  gpuops.rocm.amdgpu_driver:
    version: "{{ __amdgpu_driver.amdgpu_driver_version }}"
    source: "{{ __amdgpu_driver.amdgpu_driver_source }}"
    rocm_version: "{{ __amdgpu_driver.rocm_sdk_version }}"
    late_load: "{{ __amdgpu_driver.amdgpu_driver_late_load }}"
    parameters: "{{ __amdgpu_driver.amdgpu_driver_parameters }}"
    hold: "{{ __amdgpu_driver.amdgpu_driver_hold }}"
    hold_kernel: "{{ __amdgpu_driver.amdgpu_driver_hold_kernel }}"
    mirror: "{{ __amdgpu_driver.amdgpu_driver_mirror }}"
    key_fingerprint: "{{ __amdgpu_driver.amdgpu_driver_key_fingerprint }}"
    proxy: "{{ amdgpu_driver_proxy | default(omit) }}"
    allow_unsupported: "{{ __amdgpu_driver.amdgpu_driver_allow_unsupported or __amdgpu_driver.rocm_sdk_allow_unsupported }}"
  become: true
  register: __amdgpu_driver_result
