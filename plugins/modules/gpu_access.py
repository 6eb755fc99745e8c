#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_access
short_description: Let users open a node's AMD GPUs
version_added: 0.1.0
description:
  - Adds users to the groups that own C(/dev/kfd) and the render nodes, and proves that they can open them.
  - Never creates a user or ends a process.
  - It closes an SSH connection that is older than a change of groups or limits, so that later tasks get a new login.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  users:
    description: Local or directory users. By default, the connecting user.
    type: list
    elements: str
  groups:
    description: Groups to join besides those that own the device files.
    type: list
    elements: str
    default: [render, video]
  revoke:
    description:
      - Users to take out of those groups, whoever put them there, and to bar from the device files at once.
      - A process that has a GPU open keeps it, and a warning names it.
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  state:
    description: V(absent) removes the group memberships that the module has recorded, and its udev rule.
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Let two people use the GPUs
  gpuops.rocm.gpu_access:
    users: [alice, bob]
  become: true

- name: Take the GPUs away from one
  gpuops.rocm.gpu_access:
    users: [alice]
    revoke: [bob]
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
users:
  description: The users who were given access.
  type: list
  elements: str
  returned: success
devices:
  description: The device files that they can open.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.access import converge
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        "users": {"type": "list", "elements": "str"},
        "groups": {"type": "list", "elements": "str", "default": ["render", "video"]},
        "revoke": {"type": "list", "elements": "str", "default": []},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge, shapes_login=True)


if __name__ == "__main__":
    main()
