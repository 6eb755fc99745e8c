---
amdgpu_driver_source: auto
amdgpu_driver_parameters: {}
amdgpu_driver_hold: true
amdgpu_driver_hold_kernel: false
amdgpu_driver_allow_unsupported: false
