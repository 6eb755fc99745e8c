#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: rccl_build
short_description: Build rccl-tests from a pinned ref
version_added: 0.1.0
description:
  - Builds rccl-tests for the node's GPUs, and again when the ref, the GPUs' target or ROCm changes.
  - Does nothing where the host has rccl-tests already, or has no HIP compiler or RCCL headers. Only warns where the
    repository cannot be reached.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes
options:
  repository:
    description: The git URL.
    type: str
    default: https://github.com/ROCm/rccl-tests.git
  ref:
    description: A commit or a tag. A branch is built once, and not followed.
    type: str
    default: 40b1b17901370a7880d4a56854b5361c89f8d324
  prefix:
    description: Where to install the build. The programs go into the folder C(bin) there.
    type: path
    default: /opt/gpuops/rccl-tests
  rocm_path:
    description: The ROCm to build against.
    type: path
    default: /opt/rocm
  make_variables:
    description: More variables for C(make), such as C(MPI) and C(MPI_HOME).
    type: dict
    default: {}
  mpi:
    description:
      - Whether to build a second set of programs with Open MPI, for runs across nodes. It goes into C(bin-mpi).
      - V(auto) does so where Open MPI and its headers are installed, and only warns if that build fails.
      - It is not made when O(make_variables) has C(MPI).
    type: str
    choices: [auto, always, never]
    default: auto
  force:
    description: Build this ref even if the host has rccl-tests, and fail if it cannot be built.
    type: bool
    default: false
  timeout:
    description: The seconds that fetching and building may take.
    type: int
    default: 1800
"""

EXAMPLES = r"""
- name: Build rccl-tests from a local copy
  gpuops.rocm.rccl_build:
    repository: https://git.example.com/mirrors/rccl-tests.git
  become: true
"""

RETURN = r"""
binary:
  description: The path of C(all_reduce_perf), or null.
  type: str
  returned: success
due:
  description: In check mode, whether it would build.
  type: bool
  returned: success
packages:
  description: In check mode, the packages that the build needs and the host lacks.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import InputError
from ..module_utils._measure.rccl import build, locate
from ..module_utils._node.facts.node import gather


def main() -> None:
    module = AnsibleModule(
        {
            "repository": {"type": "str", "default": build.REPOSITORY},
            "ref": {"type": "str", "default": build.REF},
            "prefix": {"type": "path", "default": locate.PREFIX},
            "rocm_path": {"type": "path", "default": "/opt/rocm"},
            "make_variables": {"type": "dict", "default": {}},
            "mpi": {"type": "str", "choices": ["auto", "always", "never"], "default": "auto"},
            "force": {"type": "bool", "default": False},
            "timeout": {"type": "int", "default": 1800},
        },
        supports_check_mode=True,
    )
    try:
        result = build.ensure(module.params, module.check_mode, lambda: gather("/"))
    except InputError as error:
        module.fail_json(str(error))
    except OSError as error:
        module.fail_json(f"rccl-tests cannot be built in {module.params['prefix']}: {error}")
    if "warning" in result:
        module.warn(result.pop("warning"))
    module.exit_json(**result)


if __name__ == "__main__":
    main()
