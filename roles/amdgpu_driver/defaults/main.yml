---
# Generated from meta/settings.yml by `make docs`.

# A release of AMD's driver, in quotes, such as `30.30.4`. Two numbers accept any release of that series.
# amdgpu_driver_version:

# Whose driver to use. `auto` keeps a working driver, and otherwise chooses one that suits the GPU. One of `auto`,
# `amd`, `distribution`.
amdgpu_driver_source: auto

# Whether a systemd unit loads the driver after the system has booted. By default, only on machines that need it.
# amdgpu_driver_late_load:

# Parameters of the amdgpu module.
amdgpu_driver_parameters: {}

# Whether to exclude a driver that this role pinned or installed from package upgrades.
amdgpu_driver_hold: true

# Whether to exclude the kernel from package upgrades too. This stops its security updates.
amdgpu_driver_hold_kernel: false

# The URL of a mirror of AMD's package site. It must have the same paths.
# amdgpu_driver_mirror:

# The fingerprint of the signing key, for a mirror that signs with its own. By default, AMD's.
# amdgpu_driver_key_fingerprint:

# An HTTP proxy for the role's downloads. It may hold a login, and is not written to the node.
# amdgpu_driver_proxy:

# Whether to install even a combination that the compatibility table lists as unsupported.
amdgpu_driver_allow_unsupported: false
