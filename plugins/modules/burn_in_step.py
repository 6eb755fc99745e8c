#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: burn_in_step
short_description: (Internal) Start or follow the detached burn-in of the validate role
version_added: 0.2.0
description: It stores the result for the stage of the kernels.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.no_diff
  - gpuops.rocm.attributes.internal
options:
  step:
    description: The step.
    type: str
    choices: [start, follow]
    required: true
"""

EXAMPLES = r"""
- name: Start the burn-in
  gpuops.rocm.burn_in_step:
    step: start
"""
