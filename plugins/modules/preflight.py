#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: preflight
short_description: (Internal) Check the variables of this collection's roles
version_added: 0.1.0
description:
  - Checks a host's C(rocm_*) variables and those of the given roles, on the controller, before anything changes.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
options:
  roles:
    description: The roles whose variables to check, without the collection's name.
    type: list
    elements: str
    default: []
  need_inventory:
    description: Fail when the playbooks have no host to target, where Ansible would do nothing and exit 0.
    type: bool
    default: false
  begin:
    description: Begin a run of this role or playbook, whose later steps find the settings and each other's results.
    type: str
    choices: [validate, train, upgrade, repair, accept]
"""

EXAMPLES = r"""
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [gpu_access, validate]
"""

RETURN = r"""
settings:
  description: Each variable with its default filled in and its type converted. Secrets are left out.
  type: dict
  returned: success
"""
