#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_hold
short_description: (Internal) Take a node from Slurm, or give it back
version_added: 0.2.0
description: It needs root or an operator of Slurm, on the node or on any host with C(scontrol).
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.no_diff
  - gpuops.rocm.attributes.internal
options:
  action:
    description: V(take) leaves a node with jobs in service, and V(drain) does not.
    type: str
    choices: [take, drain, give_back]
    required: true
  node:
    description: Slurm's name for the node. By default the node that this runs on, if that runs slurmd.
    type: str
  holder:
    description: The name of the run that holds the node.
    type: str
    required: true
  dead:
    description: An earlier holder, whose run has ended.
    type: str
  wait:
    description: How many seconds to wait for its jobs.
    type: int
    default: 0
  sound:
    description: For V(give_back), whether it may take jobs again.
    type: bool
    default: true
  scontrol:
    description: The path of C(scontrol), where it is not on the PATH.
    type: str
"""

EXAMPLES = r"""
- name: Give the node back
  gpuops.rocm.slurm_hold:
    action: give_back
    holder: accept
"""

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.lifeline import end_with_connection
from ..module_utils._node.probe.reader import Reader
from ..module_utils._scheduler import hold
from ..module_utils._scheduler.jobs import own_name
from ..module_utils._scheduler.scontrol import Scontrol, SlurmError


def act(given: Mapping[str, Any]) -> dict[str, Any]:
    if not given["node"] and not Reader("/", 0).processes("slurmd"):
        return {"state": "no_slurm"}
    slurm = Scontrol(given["scontrol"])
    name = given["node"] or own_name(slurm)
    if given["action"] == "give_back":
        return {"state": "given_back", "msg": hold.give_back(slurm, name, given["holder"], given["sound"])}
    return dict(hold.take(slurm, name, given["holder"], given["action"] == "drain", given["dead"], given["wait"]))


def answer(given: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return act(given)
    except SlurmError as error:
        why = "Only root and Slurm's operators may drain: use --become, or set slurm_gpu_drain_host."
        return {"state": "refused", "msg": why if error.is_denied else f"{error}.", "is_error": not error.is_denied}


def main() -> None:
    arguments = {
        "action": {"type": "str", "choices": ["take", "drain", "give_back"], "required": True},
        "node": {"type": "str"},
        "holder": {"type": "str", "required": True},
        "dead": {"type": "str"},
        "wait": {"type": "int", "default": 0},
        "sound": {"type": "bool", "default": True},
        "scontrol": {"type": "str"},
    }
    module = AnsibleModule(argument_spec=arguments, supports_check_mode=True)
    end_with_connection()
    module.exit_json(changed=False, **answer(module.params))


if __name__ == "__main__":
    main()
