#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: azure_gpu
short_description: Detect an Azure machine with AMD GPUs, and what provides its driver
version_added: 0.1.0
description:
  - Reads the machine's DMI data, its PCI bus and a few files. Changes nothing.
  - Asks the metadata service only on Azure, and only if O(metadata_url) is given.
  - Needs root.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  metadata_url:
    description: The URL of the compute document of Azure's instance metadata service.
    type: str
"""

EXAMPLES = r"""
- name: Find the series
  gpuops.rocm.azure_gpu:
  become: true
  register: machine
"""

RETURN = r"""
azure:
  description: Whether this is an Azure machine.
  type: bool
  returned: success
series:
  description: Such as V(ND MI300X v5); null for a machine without one of the supported GPUs.
  type: str
  returned: success
driver_from:
  description: V(image) for a marketplace image with ROCm, V(extension) for Azure's driver extension, or null.
  type: str
  returned: success
size:
  description: The machine's size, from the metadata service.
  type: str
  returned: success
image:
  description: Its image's publisher, offer, SKU and version, from the metadata service.
  type: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.azure import describe
from ..module_utils._system.changes import run_module


def main() -> None:
    run_module(AnsibleModule(argument_spec={"metadata_url": {"type": "str"}}, supports_check_mode=True), describe)


if __name__ == "__main__":
    main()
