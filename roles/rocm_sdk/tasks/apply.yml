---
- name: Install ROCm, and choose the default
  gpuops.rocm.rocm_sdk:
    version: "{{ __rocm_sdk.rocm_sdk_version }}"
    extra_versions: "{{ __rocm_sdk.rocm_sdk_extra_versions }}"
    profile: "{{ __rocm_sdk.rocm_sdk_profile }}"
    modules: "{{ __rocm_sdk.rocm_sdk_modules }}"
    driver_version: "{{ __rocm_sdk.amdgpu_driver_version }}"
    allow_replace: "{{ __rocm_sdk.rocm_sdk_allow_replace }}"
    mirror: "{{ __rocm_sdk.rocm_sdk_mirror }}"
    key_fingerprint: "{{ __rocm_sdk.rocm_sdk_key_fingerprint }}"
    proxy: "{{ rocm_sdk_proxy | default(omit) }}"
    allow_unsupported: "{{ __rocm_sdk.rocm_sdk_allow_unsupported or __rocm_sdk.amdgpu_driver_allow_unsupported }}"
  become: true
  when: __rocm_sdk.rocm_sdk_version is not none
