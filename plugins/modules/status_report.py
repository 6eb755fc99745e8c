#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: status_report
short_description: (Internal) Write the fleet's record
version_added: 0.2.0
description: The step of the playbook C(status), run once on the controller.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
"""

EXAMPLES = r"""
- name: Read the ledger
  gpuops.rocm.status_report:
  run_once: true
"""

RETURN = r"""
directory:
  description: The folder on the controller that has C(status.txt), C(status.json) and C(status.html).
  type: str
  returned: success
unfit:
  description: The hosts that were unfit when last seen.
  type: list
  elements: str
  returned: success
summary:
  description: The record, laid out for a terminal.
  type: str
  returned: success
"""
