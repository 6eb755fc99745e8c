#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: validation_step
short_description: (Internal) Run one stage of the validate role on a host
version_added: 0.2.0
description: Calls the stage's module with the settings of this run, and stores the result for the report.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
options:
  stage:
    description: The stage. V(fabric) only stores O(result).
    type: str
    choices: [node, kernels, kernels_again, rdma, rccl, fabric]
    required: true
  slow:
    description: For V(kernels_again), the hosts to measure once more.
    type: list
    elements: str
    default: []
  result:
    description: For V(fabric), the result of M(gpuops.rocm.collective_bench).
    type: dict
"""

EXAMPLES = r"""
- name: Read the node
  gpuops.rocm.validation_step:
    stage: node
"""
