#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: fabric_host
short_description: Write the variables that tell RCCL which network to use, and prepare shared folders
version_added: 0.1.0
description:
  - Derives C(NCCL_SOCKET_IFNAME), C(GLOO_SOCKET_IFNAME), C(NCCL_IB_HCA) and C(NCCL_IB_GID_INDEX) into
    C(/etc/gpuops/fabric.env). A variable with no single right value is left out.
  - Adds C(HSA_NO_SCRATCH_RECLAIM=1) where RCCL needs it with the GPUs' firmware.
  - On RoCE, adds the traffic class that is lossless on the fabric's ports, and what their kind of adapter needs.
  - A line that names a port or an interface that is down is kept, with a warning.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  root:
    description: Where the node's C(/sys), C(/proc) and C(/etc) are.
    type: path
    default: /
  env:
    description: Environment variables that override or add to the derived ones. An empty value removes one.
    type: dict
    default: {}
  qos:
    description:
      - The classes to give the fabric's RoCE ports, now and at each boot, with the keys of the variable C(fabric_qos).
      - Without it, no adapter is changed. With it, a node that runs a job is refused, and the port of the SSH
        login is left alone.
    type: dict
    default: {}
    version_added: 0.2.0
  shared_paths:
    description: Folders to create. One that exists is left as it is. Nothing is mounted.
    type: list
    elements: str
    default: []
  shared_owner:
    description: Who owns a new folder. By default, the connecting user.
    type: str
  state:
    description: V(absent) removes the file of variables, and undoes O(qos). Shared folders stay.
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Let jobs connect over the private network
  gpuops.rocm.fabric_host:
    env:
      NCCL_SOCKET_IFNAME: eth1
    shared_paths: [/shared/checkpoints]
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
variables:
  description: What the file sets.
  type: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.qos.converge import converge
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        "root": {"type": "path", "default": "/"},
        "env": {"type": "dict", "default": {}},
        "qos": {"type": "dict", "default": {}},
        "shared_paths": {"type": "list", "elements": "str", "default": []},
        "shared_owner": {"type": "str"},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
