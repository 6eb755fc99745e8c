#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_verify
short_description: Prove that a node's GPUs compute correctly and fast
version_added: 0.1.0
description:
  - Runs PyTorch kernels on all GPUs at once, under a given Python or inside an image, and judges the results.
  - Checks the PyTorch build, matrix products, memory, the links to the host and between GPUs, and an all-reduce.
  - A GPU that hangs or crashes is named, and the others still report. One that is in use is reported and not loaded.
  - Changes nothing and leaves no file, process or container, so it also runs in check mode.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.findings
options:
  python:
    description:
      - A Python 3.9 or newer on the node that has PyTorch.
      - With neither this nor O(image), the C(python3) on the C(PATH) is tried.
    type: path
  image:
    description: An image whose C(python3) has PyTorch. It must be on the node already; it is never pulled.
    type: str
  engine:
    description: The engine that runs O(image). By default, the one that holds the image.
    type: str
    choices: [docker, podman]
  devices:
    description:
      - The GPUs to test, as bus addresses or as torch's numbers. By default, all.
      - V(cpu), or V(cpu:0), V(cpu:1) and so on, runs small kernels on the CPU. That proves nothing about a GPU.
    type: list
    elements: str
    default: []
  level:
    description: V(quick) checks only the build and loads no GPU. V(burn_in) adds O(duration) seconds of full load.
    type: str
    choices: [quick, standard, burn_in]
    default: standard
  timeout:
    description:
      - Seconds for the whole run, besides O(duration).
      - A GPU that spends a quarter of this on one step counts as hung.
    type: float
    default: 300
  duration:
    description: Seconds of load at the level V(burn_in).
    type: float
    default: 600
  skip:
    description: Checks to leave out, by id or by a pattern such as V(link.*). Their kernels do not run.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Test the GPUs inside the job's image
  gpuops.rocm.gpu_verify:
    image: docker.io/rocm/primus:v26.4
  register: kernels
  failed_when: kernels is failed or kernels.verdict not in ["pass", "warn"]

- name: Load two GPUs for an hour
  gpuops.rocm.gpu_verify:
    python: /opt/venv/bin/python
    devices: ["0000:05:00.0", "0000:15:00.0"]
    level: burn_in
    duration: 3600
"""

RETURN = r"""
verdict:
  description: V(pass), V(warn), V(unknown) or V(fail).
  type: str
  returned: success
findings:
  description: Each with C(check), C(status), C(subject), C(summary), C(observed), C(expected) and C(fix).
  type: list
  elements: dict
  returned: success
measurements:
  description: The figures. What was not measured is null or empty.
  type: dict
  returned: success
  contains:
    backend:
      description: V(rocm), V(cuda) or V(cpu).
      type: str
    torch:
      description: The version of PyTorch.
      type: str
    gpus:
      description:
        - By bus address, C(name), C(arch), C(partitions), C(bf16_tflops), C(copy_gb_s), C(host_to_gpu_gb_s),
          C(gpu_to_host_gb_s), C(memory_tested_bytes) and C(dense_digest).
        - The digest is the same on sound GPUs with one name, partition count and PyTorch. It is null where the BLAS
          does not repeat its own results.
      type: dict
    peers:
      description: C(from), C(to) and C(gb_s) for each copy between two GPUs.
      type: list
      elements: dict
    collective:
      description: C(gpus), C(size_bytes), C(busbw_gb_s), C(correct) and C(peer_to_peer) of the all-reduce.
      type: dict
    burn_in:
      description: By bus address, a list of C(t_s), C(bf16_tflops), C(temperature_c), C(power_w) and C(new_errors).
      type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import InputError
from ..module_utils._facts.node import gather
from ..module_utils._kernels.verify import verify


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "python": {"type": "path"},
            "image": {"type": "str"},
            "engine": {"type": "str", "choices": ["docker", "podman"]},
            "devices": {"type": "list", "elements": "str", "default": []},
            "level": {"type": "str", "choices": ["quick", "standard", "burn_in"], "default": "standard"},
            "timeout": {"type": "float", "default": 300},
            "duration": {"type": "float", "default": 600},
            "expect": {"type": "dict", "default": {}},
            "skip": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    try:
        module.exit_json(changed=False, **verify(module.params, gather))
    except InputError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
