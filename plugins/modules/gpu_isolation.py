#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_isolation
short_description: Keep compute off the GPUs that drive a desktop
version_added: 0.1.0
description:
  - Sets E(ROCR_VISIBLE_DEVICES) in C(/etc/environment), by UUID where a card has one.
  - After a change it closes the SSH connection, so that later tasks get a new login.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  gpus:
    description:
      - The GPUs for compute, by bus address. V(auto) selects those with no screen; V(all) ends the isolation.
      - Needed with O(state=present).
    type: list
    elements: str
    default: []
  root:
    description: Where the node's C(/sys), C(/proc) and C(/etc) are. Under any root but V(/), no command runs.
    type: path
    default: /
  state:
    description: V(absent) removes the module's line from C(/etc/environment).
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Compute only on the cards with no screen
  gpuops.rocm.gpu_isolation:
    gpus: auto
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
visible:
  description: The variable's value; null where it is not set.
  type: str
  returned: success
devices:
  description: The render nodes of those GPUs, to pass to a container.
  type: list
  elements: str
  returned: when the variable is set
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.isolation import converge
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        "gpus": {"type": "list", "elements": "str", "default": []},
        "root": {"type": "path", "default": "/"},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge, shapes_login=True)


if __name__ == "__main__":
    main()
