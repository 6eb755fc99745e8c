#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: support_bundle
short_description: Write a GPU node's evidence to one archive
version_added: 0.1.0
description:
  - The archive holds all that the C(quick) checks read, the kernel log, the output of AMD's tools, and versions.
  - M(gpuops.rocm.node_check) and the C(diagnose) playbook give the same findings from it as from the node.
  - Environments and command lines of processes are never read into it, and tokens and keys are removed from logs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.node
  - gpuops.rocm.options.settings
  - gpuops.rocm.options.engine
  - gpuops.rocm.options.findings
  - gpuops.rocm.attributes.no_diff
options:
  dest:
    description:
      - The archive to write on the node, or a folder for it. By default, a new temporary folder.
      - An earlier bundle at that path is replaced. Any other file is left alone, and the task fails.
    type: path
  name:
    description: What to call the node in the bundle. By default its host name, unless O(mask) is set.
    type: str
  mask:
    description: Replace the node's host names, network addresses and serial numbers.
    type: bool
    default: false
  host_names:
    description: More names for O(mask) to replace, beside the node's own.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Write a bundle that can be posted in public
  gpuops.rocm.support_bundle:
    dest: /tmp/node.tar.gz
    mask: true
"""

RETURN = r"""
path:
  description: The archive on the node. Only its owner can read it.
  type: str
  returned: success
verdict:
  description: The verdict that the bundle gives.
  type: str
  returned: success
findings:
  description: The findings that the bundle gives.
  type: list
  elements: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._node import login
from ..module_utils._node.collect import collect
from ..module_utils._node.facts.node import PLACE
from ..module_utils._node.inspect import SETTINGS


def main() -> None:
    own = {
        "dest": {"type": "path"},
        "name": {"type": "str"},
        "mask": {"type": "bool", "default": False},
        "host_names": {"type": "list", "elements": "str", "default": []},
    }
    module = AnsibleModule(argument_spec={**PLACE, **SETTINGS, **own}, supports_check_mode=True)
    with failing(module):
        module.exit_json(changed=True, **collect(module.params, module.check_mode), stale_login=login.is_stale())


if __name__ == "__main__":
    main()
