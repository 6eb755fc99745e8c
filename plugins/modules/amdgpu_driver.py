#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: amdgpu_driver
short_description: Provide a working amdgpu driver
version_added: 0.1.0
description:
  - Keeps a driver that works, unless another is asked for. Otherwise it installs one, builds it, and loads it.
  - Never unloads the driver or reboots. It says when a reboot is due.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.amd_packages
  - gpuops.rocm.attributes
options:
  version:
    description: A release of AMD's driver, such as V(30.30.4). Two numbers accept any release of that series.
    type: raw
  source:
    description: Whose driver to use. V(auto) keeps a working driver, and otherwise chooses one that suits the GPU.
    type: str
    choices: [auto, amd, distribution]
    default: auto
  rocm_version:
    description: The ROCm release that the driver must suit. By default, the node's.
    type: raw
  late_load:
    description: Whether a systemd unit loads the driver after the boot. By default, only on machines that need it.
    type: bool
  parameters:
    description: Parameters of the amdgpu module.
    type: dict
    default: {}
  hold:
    description: Whether to exclude a driver that this module pinned or installed from package upgrades.
    type: bool
    default: true
  hold_kernel:
    description: Whether to exclude the kernel from package upgrades too.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Pin the driver
  gpuops.rocm.amdgpu_driver:
    version: "30.30.4"
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
release:
  description: The release of AMD's package; null if the node has none, or a working driver was kept unexamined.
  type: str
  returned: success
reboot_reasons:
  description: Why the node needs a reboot. Every run returns them until the node has rebooted.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.amd_repository import ARGUMENTS
from ..module_utils._bringup.driver import converge
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        **ARGUMENTS,
        "version": {"type": "raw"},
        "source": {"type": "str", "choices": ["auto", "amd", "distribution"], "default": "auto"},
        "rocm_version": {"type": "raw"},
        "late_load": {"type": "bool"},
        "parameters": {"type": "dict", "default": {}},
        "hold": {"type": "bool", "default": True},
        "hold_kernel": {"type": "bool", "default": False},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
