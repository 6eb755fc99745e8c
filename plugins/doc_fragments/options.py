# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations


class ModuleDocFragment:
    AMD_PACKAGES = r"""
options:
  mirror:
    description: A URL that stands for AMD's site, with the same paths below it.
    type: str
  key_fingerprint:
    description: The fingerprint of the key, where a mirror signs with its own. By default, that of AMD's key.
    type: str
  proxy:
    description: An HTTP proxy for this module's downloads. It is not written to the node.
    type: str
  allow_unsupported:
    description: Whether to go on with a combination that the compatibility table knows to be bad.
    type: bool
    default: false
"""

    FINDINGS = r"""
options:
  expect:
    description: What the node should have, with the keys of the variable C(rocm_expect).
    type: dict
    default: {}
notes:
  - An unfit node is reported in the returned C(verdict). The task fails only on bad arguments.
"""

    NODE = r"""
options:
  root:
    description:
      - Where the node's C(/sys), C(/proc), C(/dev) and C(/etc) are, such as C(/host) in a pod, or an unpacked bundle.
      - With a root other than C(/), files are read there and no command runs.
    type: path
    default: /
  timeout:
    description: Seconds to wait for all reads and commands together. One that blocks does not hold up the others.
    type: float
    default: 20
"""

    ENGINE = r"""
options:
  engine:
    description: The container engine. By default, Docker or Podman, whichever holds the image.
    type: str
    choices: [docker, podman, apptainer, enroot]
"""

    SETTINGS = r"""
options:
  users:
    description: Who must be able to open the GPUs. By default, the user that the module runs as.
    type: list
    elements: str
    default: []
  engine:
    description: The container engine that must work. By default, the one installed, if any.
  images:
    description:
      - Images that must be on the node, each as C(NAME@sha256:DIGEST) or as a mapping with C(name), C(pinned), and
        C(candidates), the references under which the engine may hold it.
    type: list
    elements: raw
    default: []
  history:
    description: The C(history) that an earlier run of M(gpuops.rocm.node_check) returned, to tell new errors from old.
    type: dict
    default: {}
  history_dir:
    description: A folder on the controller in which each host's O(history) is kept from run to run.
    type: str
"""

    PRIMUS = r"""
options:
  path:
    description: The checkout of Primus.
    type: path
    required: true
  images:
    description: The names under which the node may hold the image.
    type: list
    elements: str
    default: []
  env_dir:
    description: In place of an image, the folder of the bare-metal install.
    type: path
  gpu_model:
    description: The node's GPU model, which decides some variables.
    type: str
"""

    REGISTRIES = r"""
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
    description: How often to try again after a temporary failure.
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

    TEXT = r"""
options:
  _input:
    description: The text, of up to 256 MiB.
    type: str
    required: true
"""
