#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: scan_subnet
short_description: (Internal) Ask ibnetdiscover for the switches of an InfiniBand subnet
version_added: 0.2.0
description: It questions every switch of the subnet, so the gate calls it on one node only. It changes nothing.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
options:
  device:
    description: The adapter from which to start.
    type: str
    required: true
  port:
    description: Its port.
    type: int
    required: true
  timeout:
    description: After how many seconds to give up.
    type: float
    required: true
"""

EXAMPLES = r"""
- name: Scan the subnet of the first adapter
  gpuops.rocm.scan_subnet:
    device: mlx5_0
    port: 1
    timeout: 60
  become: true
  run_once: true
"""

RETURN = r"""
leaves:
  description: The switches that have adapters, each with its C(id), C(name), C(uplinks) and C(adapters).
  type: list
  elements: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base import process
from ..module_utils._parse.ibnetdiscover import leaves


def main() -> None:
    kinds = {"device": "str", "port": "int", "timeout": "float"}
    module = AnsibleModule(
        argument_spec={name: {"type": kind, "required": True} for name, kind in kinds.items()}, supports_check_mode=True
    )
    device, port, timeout = (module.params[name] for name in kinds)
    done = process.run([module.get_bin_path("ibnetdiscover", required=True), "-C", device, "-P", str(port)], timeout)
    if done.timed_out:
        module.fail_json(msg=f"It did not end in {timeout:g} s.", is_late=True)
    if done.rc != 0:
        module.fail_json(msg=done.stderr.strip() or done.stdout.strip() or f"Its exit status was {done.rc}.")
    module.exit_json(changed=False, leaves=leaves(done.stdout))


if __name__ == "__main__":
    main()
