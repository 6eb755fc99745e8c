# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  path:
    description: The checkout of Primus.
    type: path
    required: true
  images:
    description: The names under which the node may hold the image.
    type: list
    elements: str
    default: []
  env_dir:
    description: In place of an image, the folder of the bare-metal install.
    type: path
  engine:
    description: The container engine. By default, the one that holds the image.
    type: str
    choices: [docker, podman]
  gpu_model:
    description: The node's GPU model, which decides some variables.
    type: str
"""
