#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: container_engine
short_description: Install and configure a container engine
version_added: 0.1.0
description:
  - Installs an engine where none is new enough. An existing one only gets the settings given here.
  - Enroot is never installed. The site's own gets a hook for AMD's devices.
  - After a change it closes the SSH connection, so that later tasks get a new login.
  - Needs root. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  name:
    description: The engine. By default Docker or Podman, whichever is installed, else Docker.
    type: str
    choices: [docker, podman, apptainer, enroot]
  data_root:
    description: Where the engine keeps images and containers.
    type: path
  allow_restart:
    description: Whether Docker may be restarted or upgraded while containers run.
    type: bool
    default: false
  selinux_devices:
    description: Whether to turn on the SELinux boolean C(container_use_devices), so that containers can use GPUs.
    type: bool
    default: false
    version_added: 0.2.0
  allow_replace:
    description: Whether conflicting packages may be removed.
    type: bool
    default: false
  docker_min_version:
    description: The oldest Docker to accept.
    type: str
    default: "24"
  podman_min_version:
    description: The oldest Podman to accept.
    type: str
    default: "3.4"
  docker_source:
    description: Whose packages to install. V(auto) takes Docker's own where it has some for the system.
    type: str
    choices: [auto, upstream, distribution]
    default: auto
  docker_repository:
    description: Docker's package repository, or a mirror.
    type: str
    default: https://download.docker.com/linux
  docker_key_fingerprint:
    description: The fingerprint of the repository's key, as 40 capital hex digits. By default, Docker's.
    type: str
  docker_settings:
    description: Settings to merge into C(/etc/docker/daemon.json).
    type: dict
    default: {}
  docker_users:
    description: Who joins the group C(docker), which is equivalent to root. By default, the connecting user.
    type: list
    elements: str
  podman_users:
    description: Who will run Podman without root. By default, the connecting user.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Have Podman, with its images on the large drive
  gpuops.rocm.container_engine:
    name: podman
    data_root: /data/containers
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
name:
  description: The engine.
  type: str
  returned: success
version:
  description: Its version, which is null where check mode would install it.
  type: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bringup.engine import converge
from ..module_utils._catalog.engines import ENGINE_OPTION
from ..module_utils._system.changes import run_module


def main() -> None:
    arguments = {
        "name": ENGINE_OPTION,
        "data_root": {"type": "path"},
        "allow_restart": {"type": "bool", "default": False},
        "selinux_devices": {"type": "bool", "default": False},
        "allow_replace": {"type": "bool", "default": False},
        "docker_min_version": {"type": "str", "default": "24"},
        "podman_min_version": {"type": "str", "default": "3.4"},
        "docker_source": {"type": "str", "choices": ["auto", "upstream", "distribution"], "default": "auto"},
        "docker_repository": {"type": "str", "default": "https://download.docker.com/linux"},
        "docker_key_fingerprint": {"type": "str", "no_log": False},
        "docker_settings": {"type": "dict", "default": {}},
        "docker_users": {"type": "list", "elements": "str"},
        "podman_users": {"type": "list", "elements": "str"},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge, shapes_login=True)


if __name__ == "__main__":
    main()
