#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: rocm_sdk
short_description: Install releases of ROCm side by side
version_added: 0.1.0
description:
  - Installs pinned releases from AMD's repositories, and makes one the default for E(PATH) and the linker.
  - Writes an environment module for each release on the node.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.amd_packages
  - gpuops.rocm.attributes
options:
  version:
    description: The default release, such as V(7.2.4) or V(10.0.0). Two numbers accept any release of that series.
    type: raw
    required: true
  extra_versions:
    description: A list of other releases of the same stream.
    type: raw
  profile:
    description:
      - V(runtime) runs HIP programs. V(libraries) adds the math libraries and RCCL. V(full) also builds and profiles.
      - V(libraries) was added in 0.2.0.
    type: str
    choices: [runtime, libraries, full]
    default: full
  modules:
    description: Whether to write environment modules, and install a module system where there is none.
    type: bool
    default: true
  driver_version:
    description: The driver release that ROCm must suit. By default, the node's.
    type: raw
  allow_replace:
    description: Whether to remove an installed ROCm that conflicts with the requested releases.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Provide two releases
  gpuops.rocm.rocm_sdk:
    version: "7.2.4"
    extra_versions: ["7.1.1"]
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
version:
  description: The default release.
  type: str
  returned: success
prefix:
  description: Its folder.
  type: str
  returned: success
installed:
  description: All releases on the node.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.amd_repository import ARGUMENTS
from ..module_utils._bringup.sdk import converge
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        **ARGUMENTS,
        "version": {"type": "raw", "required": True},
        "extra_versions": {"type": "raw"},
        "profile": {"type": "str", "choices": ["runtime", "libraries", "full"], "default": "full"},
        "modules": {"type": "bool", "default": True},
        "driver_version": {"type": "raw"},
        "allow_replace": {"type": "bool", "default": False},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
