#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: node_check
short_description: Name every fault that can be read from a GPU node
version_added: 0.1.0
description:
  - Runs the checks of the C(quick) level on a node or on its support bundle. It needs no root and changes nothing.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.node
  - gpuops.rocm.options.settings
  - gpuops.rocm.options.engine
  - gpuops.rocm.options.findings
  - gpuops.rocm.attributes.read_only
options:
  bundle:
    description:
      - A support bundle on the host, as an archive or unpacked, to judge in place of O(root).
      - It is judged by the settings stored in it, unless you override them here.
    type: path
  checks:
    description: Run only these checks. Globs such as C(pcie.*) work.
    type: list
    elements: str
    default: []
  commands:
    description:
      - The site's own checks, each with C(id), C(command), C(fix) and C(timeout), as in C(validate_commands).
      - They all run, whatever O(checks) and O(skip) say, and in check mode too.
    type: list
    elements: dict
    default: []
    version_added: 0.2.0
  own:
    description: Internal. The Slurm job and the hold of the run that asks, which do not make the node busy.
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  skip:
    description: Leave these checks out.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Check a node
  gpuops.rocm.node_check:
    expect: {gpus: 8, model: MI300X}
    skip: [pcie.acs]
  register: node
  failed_when: node.verdict not in ['pass', 'warn']
"""

RETURN = r"""
verdict:
  description: C(pass), C(warn), C(fail) or C(unknown). The first two are fit.
  type: str
  returned: success
findings:
  description: Each has C(check), C(status), C(subject), C(summary), C(observed), C(expected) and C(fix).
  type: list
  elements: dict
  returned: success
facts:
  description: What M(gpuops.rocm.gpu_facts) gives, and what the container engine said.
  type: dict
  returned: success
history:
  description: The error counters, for the next run's O(history).
  type: dict
  returned: success
clock_offset_s:
  description: The least and the most by which the node's clock can be ahead of the controller's.
  type: list
  elements: float
  returned: success, unless a bundle was judged
"""

import time

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._base.lifeline import end_with_connection
from ..module_utils._node import login
from ..module_utils._node.facts.node import PLACE
from ..module_utils._node.inspect import SETTINGS, inspect


def main() -> None:
    started = time.time()
    own = {
        "bundle": {"type": "path"},
        "checks": {"type": "list", "elements": "str", "default": []},
        "commands": {"type": "list", "elements": "dict", "default": []},
        "own": {"type": "list", "elements": "str", "default": []},
        "skip": {"type": "list", "elements": "str", "default": []},
    }
    module = AnsibleModule(
        argument_spec={**PLACE, **SETTINGS, **own}, mutually_exclusive=[("root", "bundle")], supports_check_mode=True
    )
    end_with_connection()
    with failing(module):
        module.exit_json(
            changed=False, **inspect(module.params), clock=[started, time.time()], stale_login=login.is_stale()
        )


if __name__ == "__main__":
    main()
