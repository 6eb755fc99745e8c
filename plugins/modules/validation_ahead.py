#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: validation_ahead
short_description: (Internal) Refuse a run that would check nothing
version_added: 0.2.0
description: The first step of the playbooks C(validate) and C(site). It also takes back the verdict of an earlier run.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
options:
  targets:
    description: The hosts that the playbook works on, before any limit.
    type: list
    elements: str
    required: true
  playbook:
    description: The playbook that begins.
    type: str
    choices: [validate, site]
    required: true
"""

EXAMPLES = r"""
- name: Refuse a run that would check nothing
  gpuops.rocm.validation_ahead:
    playbook: validate
    targets: "{{ groups.gpu_nodes }}"
  run_once: true
"""
