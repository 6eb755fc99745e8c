---
# Generated from meta/settings.yml by `make docs`.

# The default release, in quotes, such as `7.2.4` or `10.0.0`. Two numbers accept any release of that series.
# rocm_sdk_version:

# Other releases to install beside it. They must be of the same release stream.
# rocm_sdk_extra_versions:

# `runtime` runs HIP programs. `libraries` adds the math libraries and RCCL. `full` also builds and profiles. One of
# `runtime`, `libraries`, `full`.
rocm_sdk_profile: full

# Whether to write environment modules, and install a module system where there is none.
rocm_sdk_modules: true

# Whether to remove an installed ROCm that conflicts with the requested releases.
rocm_sdk_allow_replace: false

# The URL of a mirror of AMD's package site. It must have the same paths.
# rocm_sdk_mirror:

# The fingerprint of the signing key, for a mirror that signs with its own. By default, AMD's.
# rocm_sdk_key_fingerprint:

# An HTTP proxy for the role's downloads. It may hold a login, and is not written to the node.
# rocm_sdk_proxy:

# Whether to install even a combination that the compatibility table lists as unsupported.
rocm_sdk_allow_unsupported: false
