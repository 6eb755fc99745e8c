---
rocm_sdk_profile: full
rocm_sdk_modules: true
rocm_sdk_allow_replace: false
rocm_sdk_allow_unsupported: false
