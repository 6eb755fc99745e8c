# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  expect:
    description: What the node should have, with the keys of the variable C(rocm_expect).
    type: dict
    default: {}
notes:
  - A sick node is reported in the returned C(verdict). The task fails only on bad arguments.
"""
