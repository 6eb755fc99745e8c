#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: train_report
short_description: (Internal) Sum a training run up, and write its page
version_added: 0.1.0
description: A step of the role C(gpuops.rocm.train), run once on the controller.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
"""

EXAMPLES = r"""
- name: Write the report
  gpuops.rocm.train_report:
  run_once: true
"""

RETURN = r"""
directory:
  description: The folder that was written.
  type: str
  returned: success, but for the action C(list)
jobs:
  description: Each job's C(name), C(state), C(run), C(started), C(step) and C(nodes).
  type: list
  elements: dict
  returned: for the action C(list)
  version_added: 0.2.0
run:
  description: The content of the run's JSON file.
  type: dict
  returned: success, but for the action C(list)
summary:
  description: The same as text.
  type: str
  returned: success
problem:
  description: Why the playbook is to fail; empty if it is not.
  type: str
  returned: success
"""
