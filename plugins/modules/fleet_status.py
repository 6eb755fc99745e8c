#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_status
short_description: (Internal) Print and write what the ledger knows of the play's hosts
version_added: 0.2.0
description:
  - The work of the playbook C(status). It runs on the controller, and contacts no node.
  - With no inventory, it shows every machine of the ledger.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.no_diff
  - gpuops.rocm.attributes.internal
"""

EXAMPLES = r"""
- name: Read the ledger
  gpuops.rocm.fleet_status:
  run_once: true
"""

RETURN = r"""
directory:
  description: The folder with C(status.txt), C(status.json) and C(status.html).
  type: str
  returned: success
unfit:
  description: The names of the unfit nodes.
  type: list
  elements: str
  returned: success
summary:
  description: The text that was printed.
  type: str
  returned: success
"""
