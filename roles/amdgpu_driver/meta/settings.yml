---
short_description: Provide a working amdgpu driver
description:
  - Keeps a working driver. If there is none, or you ask for another, it installs and loads AMD's or the distribution's.
manual: driver-and-rocm.md#the-driver
example: {amdgpu_driver_source: amd, rocm_allow_reboot: true}
variables:
  amdgpu_driver_version:
    description: A release of AMD's driver, in quotes, such as C(30.30.4). Two numbers accept any release of that series.
    type: raw
    documented_type: str
  amdgpu_driver_source:
    description: Whose driver to use. C(auto) keeps a working driver, and otherwise chooses one that suits the GPU.
    type: str
    choices: [auto, amd, distribution]
    default: auto
  amdgpu_driver_late_load:
    description: >-
      Whether a systemd unit loads the driver after the system has booted. By default, only on machines that need it.
    type: bool
  amdgpu_driver_parameters:
    description: Parameters of the amdgpu module.
    type: dict
    default: {}
  amdgpu_driver_hold:
    description: Whether to exclude a driver that this role pinned or installed from package upgrades.
    type: bool
    default: true
  amdgpu_driver_hold_kernel:
    description: Whether to exclude the kernel from package upgrades too. This stops its security updates.
    type: bool
    default: false
  amdgpu_driver_mirror:
    description: The URL of a mirror of AMD's package site. It must have the same paths.
    type: str
  amdgpu_driver_key_fingerprint:
    description: The fingerprint of the signing key, for a mirror that signs with its own. By default, AMD's.
    type: str
  amdgpu_driver_proxy:
    description: An HTTP proxy for the role's downloads. It may hold a login, and is not written to the node.
    type: str
  amdgpu_driver_allow_unsupported:
    description: Whether to install even a combination that the compatibility table lists as unsupported.
    type: bool
    default: false
