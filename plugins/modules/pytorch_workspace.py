#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: pytorch_workspace
short_description: Provide PyTorch in containers or virtual environments, each on its own GPUs
version_added: 0.1.0
description:
  - Gives each workspace a folder, and in it the scripts C(bin/run) and C(bin/python), which run a command there.
  - Runs as the user whose workspaces they are, after M(gpuops.rocm.pytorch_host). It never pulls an image.
  - Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.engine
  - gpuops.rocm.attributes
options:
  workspaces:
    description: The workspaces, with the keys that the role C(pytorch) takes in C(pytorch_workspaces).
    type: list
    elements: dict
    required: true
  dir:
    description: The folder that holds the workspaces' folders.
    type: str
    default: ~/pytorch
  images:
    description: What M(gpuops.rocm.image_lock) returned. An image that is not among these is run by its name.
    type: list
    elements: dict
    default: []
  engine:
    description: The container engine. By default, the one installed.
  allow_replace:
    description: Whether a container or environment whose settings have changed may be recreated.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Provide a virtual environment on four GPUs
  gpuops.rocm.pytorch_workspace:
    workspaces:
      - {name: tuning, method: venv, devices: 0-3}
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
workspaces:
  description:
    - Each with C(name), C(method), the numbers of its C(gpus), and the paths of its C(run) and C(python) scripts.
    - C(python) and C(devices) suit M(gpuops.rocm.gpu_verify). C(busy) says that a job is on one of the GPUs.
    - C(ready) is false where check mode left a change unmade.
  type: list
  elements: dict
  returned: success
simulated:
  description: Whether the node's hardware is simulated.
  type: bool
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._catalog.engines import ENGINE_OPTION
from ..module_utils._system.changes import run_module
from ..module_utils._workloads.pytorch.converge import converge


def main() -> None:
    arguments = {
        "workspaces": {"type": "list", "elements": "dict", "required": True},
        "dir": {"type": "str", "default": "~/pytorch"},
        "images": {"type": "list", "elements": "dict", "default": []},
        "engine": ENGINE_OPTION,
        "allow_replace": {"type": "bool", "default": False},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge, as_root=False)


if __name__ == "__main__":
    main()
