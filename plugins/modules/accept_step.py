#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: accept_step
short_description: (Internal) Take one step of the playbook accept on a host
version_added: 0.2.0
description: It starts, follows and collects the detached run of the host.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.no_diff
  - gpuops.rocm.attributes.internal
options:
  step:
    description: The step.
    type: str
    choices: [check, start, follow, collect, keep]
    required: true
"""

EXAMPLES = r"""
- name: Start the steps
  gpuops.rocm.accept_step:
    step: start
"""
