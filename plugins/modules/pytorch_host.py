#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: pytorch_host
short_description: Give PyTorch workspaces their GPUs
version_added: 0.1.0
description:
  - Refuses a workspace whose GPUs another workspace or a vLLM server has, unless one of them has C(share).
  - Installs Python's C(venv) where a workspace needs it, and lets the user's Podman containers outlive a login.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.engine
  - gpuops.rocm.attributes
options:
  workspaces:
    description: The connecting user's workspaces, with the keys of the role's C(pytorch_workspaces).
    type: list
    elements: dict
    required: true
  engine:
    description: The container engine. By default, the one installed.
  record:
    description: Do not prepare the node, but record the GPUs as taken. For after M(gpuops.rocm.pytorch_workspace).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Prepare for a virtual environment on four GPUs
  gpuops.rocm.pytorch_host:
    workspaces:
      - {name: tuning, method: venv, devices: 0-3}
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._catalog.engines import ENGINE_OPTION
from ..module_utils._system.changes import run_module
from ..module_utils._workloads.pytorch.host import converge


def main() -> None:
    arguments = {
        "workspaces": {"type": "list", "elements": "dict", "required": True},
        "engine": ENGINE_OPTION,
        "record": {"type": "bool", "default": False},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
