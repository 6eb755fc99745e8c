#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: repair_step
short_description: (Internal) Take one step of the playbook repair
version_added: 0.2.0
description: Run once, on the controller. C(drain) and C(resume) also call M(gpuops.rocm.slurm_drain).
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.no_diff
  - gpuops.rocm.attributes.internal
options:
  step:
    description: The step.
    type: str
    choices: [check, plan, drain, begin, judge, resume, end]
    required: true
  folder:
    description: Where the tickets go.
    type: str
"""

EXAMPLES = r"""
- name: Make the plan
  gpuops.rocm.repair_step:
    step: plan
  run_once: true
"""

RETURN = r"""
mended:
  description: The hosts that were repaired and proven.
  type: list
  elements: str
  returned: at the end
unfit:
  description: The hosts that were not.
  type: list
  elements: str
  returned: at the end
tickets:
  description: The path of each host's ticket.
  type: dict
  returned: at the end
summary:
  description: The plan or the result, laid out for a terminal.
  type: str
  returned: for the plan, and at the end
"""
