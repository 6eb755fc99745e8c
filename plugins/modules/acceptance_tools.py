#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: acceptance_tools
short_description: (Internal) Install RVS and TransferBench
version_added: 0.2.0
description:
  - Installs AMD's packages of both for the node's default ROCm, up to 7.2 from the repository that
    M(gpuops.rocm.rocm_sdk) added. For the Core SDK it adds AMD's repository of RVS.
  - A tool that the node has already is left as it is. If only TransferBench cannot be installed, that is a warning.
  - Needs root.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes
  - gpuops.rocm.attributes.internal
options:
  mirror:
    description: The URL of a mirror of AMD's package site. It must have the same paths.
    type: str
  key_fingerprint:
    description: The fingerprint of the key that the mirror signs with, if that is not AMD's.
    type: str
  proxy:
    description: The URL of an HTTP proxy for the package manager.
    type: str
"""

EXAMPLES = r"""
- name: Install the vendor's tools
  gpuops.rocm.acceptance_tools:
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
tools:
  description: The paths of C(rvs) and C(transferbench), or null for one that is absent.
  type: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.acceptance_tools import converge
from ..module_utils._bringup.amd_repository import ARGUMENTS
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {name: ARGUMENTS[name] for name in ("mirror", "key_fingerprint", "proxy")}
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
