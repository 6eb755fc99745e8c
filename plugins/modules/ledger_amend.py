#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: ledger_amend
short_description: (Internal) Accept a change, or clear a record in the ledger
version_added: 0.2.0
description: The step of the playbook C(ledger), run once on the controller.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.no_diff
  - gpuops.rocm.attributes.internal
"""

EXAMPLES = r"""
- name: Accept a change, or clear a record
  gpuops.rocm.ledger_amend:
  run_once: true
"""
