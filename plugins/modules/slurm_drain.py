#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_drain
short_description: Drain the nodes that a report finds unfit, and resume those that pass again
version_added: 0.1.0
description:
  - Run it once, on a host with C(scontrol), as root or as an operator of Slurm.
  - It resumes only what it drained, and only when the checks that it drained for have passed.
  - It does not drain for what may be the fault of the run, such as a host that was not reached or a wrong image.
  - Supports check mode.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes.no_diff
options:
  report:
    description: The path of a C(report.json), on the controller.
    type: path
    required: true
  share:
    description: The largest share of the cluster's GPU nodes that may be drained at a time, such as V(0.1) or V(10%).
    type: raw
    default: 0.25
  all_devices:
    description: Whether the run's kernels tested every GPU. If not, their passes do not resume a node.
    type: bool
    default: true
  scontrol:
    description: The path of C(scontrol), where it is not on the PATH.
    type: str
  hosts:
    description: Internal. The action plugin makes it from O(report).
    type: dict
"""

EXAMPLES = r"""
- name: Act on the last validation
  gpuops.rocm.slurm_drain:
    report: "{{ validate_report.directory }}/report.json"
    share: 10%
  delegate_to: head01
  become: true
  run_once: true
"""

RETURN = r"""
drained:
  description: The nodes that were drained now.
  type: list
  elements: str
  returned: success
resumed:
  description: The nodes that were resumed.
  type: list
  elements: str
  returned: success
under_repair:
  description: The hosts that the playbook C(repair) holds drained.
  type: list
  elements: str
  returned: success
  version_added: 0.2.0
standing:
  description: For each host that Slurm knows, its C(states), its C(holder), and in C(out) why it is out of service.
  type: dict
  returned: success
  version_added: 0.2.0
summary:
  description: What was done, and what was left and why.
  type: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._scheduler.scontrol import Scontrol
from ..module_utils._slurm import drain


def main() -> None:
    arguments = {
        "report": {"type": "path", "required": True},
        "share": {"type": "raw", "default": 0.25},
        "all_devices": {"type": "bool", "default": True},
        "scontrol": {"type": "str"},
        "hosts": {"type": "dict"},
    }
    module = AnsibleModule(argument_spec=arguments, supports_check_mode=True)
    with failing(module):
        share, slurm = drain.read_share(module.params["share"], "share"), Scontrol(module.params["scontrol"])
        nodes = slurm.nodes()
        moves = drain.plan(nodes, module.params["hosts"] or {}, share)
        moves = moves if module.check_mode else drain.act(slurm, nodes, moves, share)
        changed = any(move.kind != "leave" for move in moves)
        nodes, hosts = slurm.nodes() if changed else nodes, module.params["hosts"] or {}
    module.exit_json(
        changed=changed,
        under_repair=drain.under_repair(nodes, hosts),
        standing=drain.standing(nodes, hosts),
        drained=[move.node for move in moves if move.kind == "drain"],
        resumed=[move.node for move in moves if move.kind == "resume"],
        summary="\n".join(drain.describe(moves, not module.check_mode)) or "No node to drain or resume.",
    )


if __name__ == "__main__":
    main()
