#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: rccl_test
short_description: Run rccl-tests over a node's GPUs, and judge the result
version_added: 0.1.0
description:
  - Runs one collective over a sweep of sizes, and judges its wrong values and its bus bandwidth. It changes nothing.
  - A run that crashes, hangs or is wrong is repeated with C(NCCL_P2P_DISABLE=1), to narrow the cause. A slow one is
    repeated before it is blamed. GPUs that someone is using are not loaded.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.engine
  - gpuops.rocm.options.findings
  - gpuops.rocm.attributes.read_only
options:
  binary:
    description: The program, or its folder. By default O(prefix), the C(PATH) and the usual folders are searched.
    type: str
  prefix:
    description: Where M(gpuops.rocm.rccl_build) installed it.
    type: path
    default: /opt/gpuops/rccl-tests
  image:
    description:
      - An image to search before the host. It is never pulled.
      - Of several names, the first that the node holds is used.
    type: list
    elements: str
    default: []
  collective:
    description: The collective operation to run.
    type: str
    choices: [all_reduce, all_gather, reduce_scatter, alltoall]
    default: all_reduce
  min_bytes:
    description: The smallest message size.
    type: str
    default: "8"
  max_bytes:
    description: The largest message size. Bandwidth is judged at 8 GiB.
    type: str
    default: 8G
  factor:
    description: Each size is this many times the one before.
    type: int
    default: 2
  gpus:
    description: How many GPUs to use. By default, all that are visible; a partition counts as one.
    type: int
  timeout:
    description: The seconds that a run may take. There are at most two runs.
    type: int
    default: 300
  env:
    description: Environment variables for rccl-tests.
    type: dict
    default: {}
  root:
    description: Where the node's files are. Under any root but V(/) nothing is run, and the verdict is V(unknown).
    type: path
    default: /
"""

EXAMPLES = r"""
- name: All-reduce over every GPU
  gpuops.rocm.rccl_test:
  register: result
  failed_when: result.verdict != 'pass'

- name: All-to-all with the RCCL of an image
  gpuops.rocm.rccl_test:
    image: rocm/primus:v26.4
    collective: alltoall
    max_bytes: 1G
"""

RETURN = r"""
verdict:
  description: V(pass), V(warn) or V(fail); V(unknown) when nothing could be measured.
  type: str
  returned: success
findings:
  description: The findings of C(rccl.correct) and, where a floor applies, C(rccl.bandwidth).
  type: list
  elements: dict
  returned: success
measurements:
  description:
    - C(collective), C(gpus), C(image), and the in-place C(busbw_gb_s) at C(size_bytes) (8 GiB, else the last size).
    - Empty unless the run was complete and correct.
  type: dict
  returned: success
table:
  description: The output as P(gpuops.rocm.parse_rccl_tests#filter) reads it, or null.
  type: dict
  returned: success
command:
  description: The program and its arguments, or null.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._base.lifeline import end_with_connection
from ..module_utils._catalog.engines import ENGINE_OPTION
from ..module_utils._measure.rccl.locate import COLLECTIVES, PREFIX
from ..module_utils._measure.rccl.measure import measure
from ..module_utils._node.facts.node import gather


def main() -> None:
    module = AnsibleModule(
        {
            "binary": {"type": "str"},
            "prefix": {"type": "path", "default": PREFIX},
            "image": {"type": "list", "elements": "str", "default": []},
            "engine": ENGINE_OPTION,
            "collective": {"type": "str", "choices": list(COLLECTIVES), "default": "all_reduce"},
            "min_bytes": {"type": "str", "default": "8"},
            "max_bytes": {"type": "str", "default": "8G"},
            "factor": {"type": "int", "default": 2},
            "gpus": {"type": "int"},
            "timeout": {"type": "int", "default": 300},
            "env": {"type": "dict", "default": {}},
            "expect": {"type": "dict", "default": {}},
            "root": {"type": "path", "default": "/"},
        },
        supports_check_mode=True,
    )
    end_with_connection()
    with failing(module):
        module.exit_json(changed=False, **measure(module.params, lambda: gather("/")))


if __name__ == "__main__":
    main()
