# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  mirrors:
    description: For a registry, one or more C(HOST[:PORT][/PATH]) to try before it.
    type: dict
    default: {}
  insecure_registries:
    description: Hosts that may use plain HTTP or an unverified certificate. Loopback always may.
    type: list
    elements: str
    default: []
  retries:
    description: How often to try again after a failure that may pass.
    type: int
    default: 3
  logins:
    description: Logins for registries and mirrors. For any other host, the user's Docker or Podman login is used.
    type: list
    elements: dict
    default: []
    suboptions:
      registry:
        description: The host, such as V(docker.io).
        type: str
        required: true
      username:
        description: The user.
        type: str
        required: true
      password:
        description: The password or access token.
        type: str
        required: true
"""
