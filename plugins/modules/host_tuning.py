#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: host_tuning
short_description: Give a host the settings that its GPUs need
version_added: 0.1.0
description:
  - Sets kernel parameters through GRUB or grubby, and sysctls and sysfs settings now and at each boot.
  - Records the values that it finds, and puts each back when it is no longer asked for. It never reboots.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  state:
    description: V(absent) removes the role's files, and restores the values that it found.
    type: str
    choices: [present, absent]
    default: present
  profile:
    description: The kind of host. V(auto) detects it from the GPUs; V(none) sets only what the other options give.
    type: str
    choices: [auto, instinct, mi300a, virtual_machine, radeon, none]
    default: auto
  skip:
    description: Parts of the profile to leave unchanged.
    type: list
    elements: str
    choices: [kernel_parameters, numa_balancing, huge_pages, idle_states, roce]
    default: []
  kernel_parameters:
    description: More kernel parameters, as a list or one line. They come last, after the node's own and the profile's.
    type: raw
    default: []
  sysctls:
    description: More sysctls, by name. They override the profile's.
    type: dict
    default: {}
  huge_pages:
    description: The mode of transparent huge pages. By default V(always) on the MI300A, and unchanged elsewhere.
    type: str
    choices: [always, madvise, never]
  cpu_governor:
    description: The CPUs' frequency governor, such as V(performance). By default it is unchanged.
    type: str
  disable_acs:
    description:
      - Whether to turn off ACS, so that PCIe switches pass peer-to-peer traffic directly.
      - By default the last run's choice, or V(false) on the first run.
    type: bool
  root:
    description: Where the node's C(/sys), C(/proc) and C(/etc) are. Under any root but V(/), no command runs.
    type: path
    default: /
"""

EXAMPLES = r"""
- name: Tune the host, and keep its CPUs at full speed
  gpuops.rocm.host_tuning:
    cpu_governor: performance
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
profile:
  description: The profile that was applied.
  type: str
  returned: success
reboot_reasons:
  description: Why the node needs a reboot. Every run returns them until the node has rebooted.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.tuning.converge import converge
from ..module_utils._bringup.tuning.targets import PARTS
from ..module_utils._catalog.host import PROFILES
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "profile": {"type": "str", "choices": ["auto", *PROFILES], "default": "auto"},
        "skip": {"type": "list", "elements": "str", "choices": list(PARTS), "default": []},
        "kernel_parameters": {"type": "raw", "default": []},
        "sysctls": {"type": "dict", "default": {}},
        "huge_pages": {"type": "str", "choices": ["always", "madvise", "never"]},
        "cpu_governor": {"type": "str"},
        "disable_acs": {"type": "bool"},
        "root": {"type": "path", "default": "/"},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
