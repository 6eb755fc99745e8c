#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: primus_host
short_description: Check Primus out, and provide its container or its bare-metal build
version_added: 0.1.0
description:
  - A step of the role C(gpuops.rocm.primus). Use the role, not this.
  - Runs as the user who will train. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.primus
  - gpuops.rocm.options.engine
  - gpuops.rocm.attributes
options:
  repository:
    description: Where to clone from.
    type: str
    required: true
  ref:
    description: The tag, branch or commit.
    type: str
    required: true
  packages:
    description: The system packages that must be there first. By default git, and with O(env_dir) a toolchain.
    type: list
    elements: str
  container:
    description: The name of the container to keep running.
    type: str
  mounts:
    description: The folders to mount in the container, besides the checkout.
    type: list
    elements: str
    default: []
  allow_recreate:
    description: Whether the container may be replaced when its settings change.
    type: bool
    default: false
  timeout:
    description: Seconds for which the action plugin waits for the bare-metal build.
    type: int
    default: 28800
  warning:
    description: A text for the action plugin to warn with.
    type: str
  waiting:
    description: Only wait for the bare-metal build. The action plugin sets it.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Check Primus out
  gpuops.rocm.primus_host:
    path: ~/Primus
    repository: https://github.com/AMD-AGI/Primus.git
    ref: v26.4.0
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
packages:
  description: The system packages that are missing. While there are any, nothing else is done.
  type: list
  elements: str
  returned: success
commit:
  description: What is checked out.
  type: str
  returned: success, with no package missing
"""


from ansible.module_utils.basic import AnsibleModule

from ..module_utils._system.changes import run_module
from ..module_utils._workloads.primus.setup import PLACE, converge


def main() -> None:
    own = {
        "repository": {"type": "str", "required": True},
        "ref": {"type": "str", "required": True},
        "packages": {"type": "list", "elements": "str"},
        "container": {"type": "str"},
        "mounts": {"type": "list", "elements": "str", "default": []},
        "allow_recreate": {"type": "bool", "default": False},
        "timeout": {"type": "int", "default": 28800},
        "warning": {"type": "str"},
        "waiting": {"type": "bool", "default": False},
    }
    run_module(AnsibleModule(argument_spec={**PLACE, **own}, supports_check_mode=True), converge, as_root=False)


if __name__ == "__main__":
    main()
