#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: train_plan
short_description: (Internal) Decide whether and how to start a training job
version_added: 0.1.0
description: A step of the role C(gpuops.rocm.train), run once on the controller.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
options:
  step:
    description:
      - V(decide) says whether a new run is due, from what the nodes know of the job.
      - V(launch) follows validation. It chooses the nodes, and prints their commands.
      - V(confirm) says whether all of them started.
      - V(review) says which nodes are to go through the gate after a failure.
      - V(judge) follows that gate. It says whose fault the failure was, and whether a restart is due.
      - V(restart) is V(launch) with a spare in place of each blamed node.
    type: str
    choices: [decide, launch, confirm, review, judge, restart]
    required: true
"""

EXAMPLES = r"""
- name: Decide what to do
  gpuops.rocm.train_plan:
    step: decide
  run_once: true
"""

RETURN = r"""
start:
  description: Whether a new run is due.
  type: bool
  returned: success, for V(decide)
"""
