#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: primus_check
short_description: Run Primus's GEMM benchmark and preflight on one node
version_added: 0.1.0
description:
  - A step of the role C(gpuops.rocm.primus). It reports an unfit node in RV(verdict), and leaves busy GPUs alone.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.primus
  - gpuops.rocm.options.engine
  - gpuops.rocm.attributes.no_diff
attributes:
  check_mode:
    support: none
options:
  gpus:
    description: How many GPUs or partitions the node has.
    type: int
    required: true
  backend:
    description: What the image holds. The benchmark and the preflight need PyTorch.
    type: str
    choices: [pytorch, maxtext]
    default: pytorch
  timeout:
    description: Seconds to wait for each command.
    type: int
    default: 900
"""

EXAMPLES = r"""
- name: Check Primus
  gpuops.rocm.primus_check:
    path: ~/Primus
    images: [docker.io/rocm/primus:v26.4]
    gpus: 8
"""

RETURN = r"""
verdict:
  description: C(pass), C(warn) or C(fail).
  type: str
  returned: success
findings:
  description: Each has C(check), C(status), C(subject), C(summary), C(observed), C(expected) and C(fix).
  type: list
  elements: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._base.findings import verdict
from ..module_utils._base.lifeline import end_with_connection
from ..module_utils._workloads.primus import checklist
from ..module_utils._workloads.primus.checks import suite
from ..module_utils._workloads.primus.setup import PLACE


def main() -> None:
    own = {
        "gpus": {"type": "int", "required": True},
        "backend": {"type": "str", "choices": ["pytorch", "maxtext"], "default": "pytorch"},
        "timeout": {"type": "int", "default": 900},
    }
    module = AnsibleModule(argument_spec={**PLACE, **own})
    end_with_connection()
    with failing(module):
        findings = suite.run(checklist.run(module.params))
    module.exit_json(changed=False, findings=findings, verdict=verdict(findings))


if __name__ == "__main__":
    main()
