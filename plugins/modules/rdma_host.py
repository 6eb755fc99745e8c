#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_host
short_description: Install RDMA's user space, and raise the limits that it needs
version_added: 0.1.0
description:
  - Sets the limits on locked memory and open files for logins, systemd services and containers.
  - Reads each back from inside a new process, and fails if something overrides it.
  - It closes an SSH connection that is older than a change of groups or limits, so that later tasks get a new login.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  packages:
    description: The packages to install. By default rdma-core and the verbs tools, or none with a vendor's OFED.
    type: list
    elements: str
  memlock:
    description: The limit on locked memory, as V(unlimited) or a size such as V(64GiB).
    type: raw
    default: unlimited
  nofile:
    description: The limit on open files.
    type: int
    default: 1048576
  services:
    description: The systemd services that start jobs.
    type: list
    elements: str
    default: [ssh, sshd, slurmd]
  users:
    description: The users whose login limits to verify. By default, the connecting user.
    type: list
    elements: str
  docker_keeps:
    description: The entries of Docker's C(default-ulimits) to leave as they are, such as C(memlock).
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  host_provider:
    description: Whether our containers get the host's libibverbs providers. By default, that stays as it is.
    type: bool
    version_added: 0.2.0
  perftest:
    description:
      - Build perftest's C(ib_write_bw) with ROCm into C(/opt/gpuops/perftest), and again when the ref or ROCm changes.
      - It installs the tools and headers that the build lacks. By default nothing is built.
    type: dict
    version_added: 0.2.0
    suboptions:
      repository:
        description: The git URL.
        type: str
        default: https://github.com/linux-rdma/perftest.git
      ref:
        description: A commit or a tag.
        type: str
        default: 720b61082454e189b1f21835ec175536a944afc3
      rocm_path:
        description: The ROCm to build against.
        type: path
        default: /opt/rocm
  allow_restart:
    description: Whether Docker may be restarted while containers run.
    type: bool
    default: false
  state:
    description: V(absent) removes the module's files, and restores Docker's earlier limits. Packages stay.
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Prepare a node whose jobs PBS starts
  gpuops.rocm.rdma_host:
    services: [sshd, pbs]
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
limits:
  description: The limits that were set, in bytes and files. -1 is unlimited.
  type: dict
  returned: success
proven:
  description: The limits that each kind of new process had; null for one that could not be started.
  type: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup import perftest
from ..module_utils._bringup.rdma import converge
from ..module_utils._system.changes import run_module


def main() -> None:
    build = {
        "repository": {"type": "str", "default": perftest.REPOSITORY},
        "ref": {"type": "str", "default": perftest.REF},
        "rocm_path": {"type": "path", "default": "/opt/rocm"},
    }
    arguments = {
        "packages": {"type": "list", "elements": "str"},
        "memlock": {"type": "raw", "default": "unlimited"},
        "nofile": {"type": "int", "default": 1048576},
        "services": {"type": "list", "elements": "str", "default": ["ssh", "sshd", "slurmd"]},
        "users": {"type": "list", "elements": "str"},
        "allow_restart": {"type": "bool", "default": False},
        "host_provider": {"type": "bool"},
        "perftest": {"type": "dict", "options": build},
        "docker_keeps": {"type": "list", "elements": "str", "default": []},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge, shapes_login=True)


if __name__ == "__main__":
    main()
