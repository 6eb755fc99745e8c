#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_node
short_description: Fit a GPU node into an existing Slurm
version_added: 0.1.0
description:
  - Writes the node's line in C(gres.conf), raises slurmd's limits, and installs C(gpuops-node-check).
  - Sets logind's C(RemoveIPC=no), so that a logout does not delete a job's shared memory.
  - On a host without Slurm it installs only the check. It restarts no daemon.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  gres:
    description: Whether to write the node's GPUs into C(gres.conf).
    type: bool
    default: true
  edit_conf:
    description: Whether to add the lines that C(slurm.conf) lacks.
    type: bool
    default: false
  conf_dir:
    description: The folder of C(slurm.conf), where it is not a usual one.
    type: str
  scontrol:
    description: The path of C(scontrol), where it is not on the PATH.
    type: str
  metrics_dir:
    description: The folder of node_exporter's textfile collector. With it, a systemd timer runs the check.
    type: str
  interval:
    description: Seconds between checks.
    type: int
    default: 300
  memlock:
    description: slurmd's limit on locked memory, as V(unlimited) or a size such as V(64GiB).
    type: raw
    default: unlimited
  nofile:
    description: slurmd's limit on open files.
    type: int
    default: 1048576
  check:
    description: Internal. The settings of the check, as the role C(slurm_gpu) has verified them.
    type: dict
    default: {}
  state:
    description: V(absent) removes the check, its timer, slurmd's limits, and its lines in Slurm's files.
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Check the node for node_exporter every minute
  gpuops.rocm.slurm_node:
    metrics_dir: /var/lib/prometheus/node-exporter
    interval: 60
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
gres:
  description: The node's line for C(gres.conf); null where the file is left alone.
  type: str
  returned: success
lacking:
  description: The lines that C(slurm.conf) still lacks.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._slurm.converge import converge
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        "gres": {"type": "bool", "default": True},
        "edit_conf": {"type": "bool", "default": False},
        "conf_dir": {"type": "str"},
        "scontrol": {"type": "str"},
        "metrics_dir": {"type": "str"},
        "interval": {"type": "int", "default": 300},
        "memlock": {"type": "raw", "default": "unlimited"},
        "nofile": {"type": "int", "default": 1048576},
        "check": {"type": "dict", "default": {}},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
