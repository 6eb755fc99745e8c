#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: accept_report
short_description: (Internal) Say how an acceptance stands, or write its sign-off
version_added: 0.2.0
description: A step of the playbook C(accept), run once on the controller.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
options:
  step:
    description: The step.
    type: str
    choices: [tell, write]
    required: true
"""

EXAMPLES = r"""
- name: Write the sign-off
  gpuops.rocm.accept_report:
    step: write
  run_once: true
"""

RETURN = r"""
directory:
  description: The folder on the controller that has C(accept.html) and C(accept.json).
  type: str
  returned: with the sign-off
accepted:
  description: The hosts that are accepted.
  type: list
  elements: str
  returned: with the sign-off
summary:
  description: The result, laid out for a terminal.
  type: str
  returned: success
"""
