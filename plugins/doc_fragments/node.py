# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  root:
    description:
      - Where the node's C(/sys), C(/proc), C(/dev) and C(/etc) are, such as C(/host) in a pod, or an unpacked bundle.
      - With a root other than C(/), files are read there and no command runs.
    type: path
    default: /
  timeout:
    description: Seconds to wait for all reads and commands together. One that blocks does not hold up the others.
    type: float
    default: 20
"""

    SETTINGS = r"""
options:
  users:
    description: Who must be able to open the GPUs. By default, the user that the module runs as.
    type: list
    elements: str
    default: []
  engine:
    description: The container engine that must work. By default, the one installed, if any.
    type: str
    choices: [docker, podman]
  images:
    description:
      - Images that must be on the node, each as C(NAME@sha256:DIGEST) or as a mapping with C(name), C(pinned), and
        C(candidates), the references under which the engine may hold it.
    type: list
    elements: raw
    default: []
  history:
    description: The C(history) that an earlier run of M(gpuops.rocm.node_check) returned, to tell new errors from old.
    type: dict
    default: {}
  history_dir:
    description: A folder on the controller in which each host's O(history) is kept from run to run.
    type: str
"""
