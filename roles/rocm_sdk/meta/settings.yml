---
short_description: Install releases of ROCm side by side
description:
  - Installs pinned releases of ROCm, with their paths and environment modules. Without a version it does nothing.
manual: driver-and-rocm.md#rocm
example: {rocm_sdk_version: "7.2.4"}
variables:
  rocm_sdk_version:
    description: The default release, in quotes, such as C(7.2.4) or C(10.0.0). Two numbers accept any release of that series.
    type: raw
    documented_type: str
  rocm_sdk_extra_versions:
    description: Other releases to install beside it. They must be of the same release stream.
    type: raw
    documented_type: list
  rocm_sdk_profile:
    description: C(runtime) runs HIP programs. C(libraries) adds the math libraries and RCCL. C(full) also builds and profiles.
    type: str
    choices: [runtime, libraries, full]
    default: full
  rocm_sdk_modules:
    description: Whether to write environment modules, and install a module system where there is none.
    type: bool
    default: true
  rocm_sdk_allow_replace:
    description: Whether to remove an installed ROCm that conflicts with the requested releases.
    type: bool
    default: false
  rocm_sdk_mirror:
    description: The URL of a mirror of AMD's package site. It must have the same paths.
    type: str
  rocm_sdk_key_fingerprint:
    description: The fingerprint of the signing key, for a mirror that signs with its own. By default, AMD's.
    type: str
  rocm_sdk_proxy:
    description: An HTTP proxy for the role's downloads. It may hold a login, and is not written to the node.
    type: str
  rocm_sdk_allow_unsupported:
    description: Whether to install even a combination that the compatibility table lists as unsupported.
    type: bool
    default: false
