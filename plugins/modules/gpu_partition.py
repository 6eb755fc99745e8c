#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_partition
short_description: Set the compute and memory partition modes of a node's GPUs
version_added: 0.1.0
description:
  - Refuses a mode that a GPU does not offer, and any change while a job runs.
  - Installs a unit that sets the modes at each boot. A mode that is not given stays as an earlier call set it.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  compute:
    description: The compute mode of every GPU.
    type: str
    choices: [SPX, DPX, TPX, QPX, CPX]
  memory:
    description: The memory mode of every GPU.
    type: str
    choices: [NPS1, NPS2, NPS3, NPS4, NPS6, NPS8]
  allow_reload:
    description: Whether the driver may be reloaded, which a new memory mode needs. That resets every GPU.
    type: bool
    default: false
  state:
    description: V(absent) stops setting the modes at boot, and leaves the GPUs as they are.
    type: str
    choices: [present, absent]
    default: present
  root:
    description: Where the node's C(/sys), C(/proc) and C(/etc) are. Under any root but V(/), no command runs.
    type: path
    default: /
"""

EXAMPLES = r"""
- name: Split each GPU in eight
  gpuops.rocm.gpu_partition:
    compute: CPX
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
modes:
  description: The C(compute) and C(memory) mode of each GPU, by bus address.
  type: dict
  returned: success, with O(state=present)
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.partition import converge
from ..module_utils._catalog.gpus import COMPUTE_MODES, MEMORY_MODES
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        "compute": {"type": "str", "choices": list(COMPUTE_MODES)},
        "memory": {"type": "str", "choices": list(MEMORY_MODES)},
        "allow_reload": {"type": "bool", "default": False},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "root": {"type": "path", "default": "/"},
    }
    a_mode = [("state", "present", ("compute", "memory"), True)]
    run_module(AnsibleModule(argument_spec=arguments, required_if=a_mode, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
