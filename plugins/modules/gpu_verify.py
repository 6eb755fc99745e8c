#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_verify
short_description: Prove that a node's GPUs compute correctly and fast
version_added: 0.1.0
description:
  - Runs kernels on all GPUs at once, on ROCm's own runtime or under PyTorch, and judges the results.
  - Checks that software, matrix products, memory, the links to the host and between GPUs, and an all-reduce.
  - A GPU that hangs or crashes is named, and the others still report. One that is in use is reported and not loaded.
  - Changes nothing and leaves no file, process or container, so it also runs in check mode.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.engine
  - gpuops.rocm.options.findings
  - gpuops.rocm.attributes.read_only
options:
  backend:
    description:
      - V(native) needs only ROCm's libraries. It proves every compute unit, and names one that computes wrongly.
      - V(torch) runs under PyTorch, and so also proves the software that a job will use.
      - V(auto) is V(torch) where O(python) or O(image) is given. Otherwise it is V(native) where ROCm has HIP, rocBLAS
        and, for several GPUs, RCCL; and else V(torch), with the first ROCm build in C(python3), O(try_pythons) or
        the node's images.
    type: str
    choices: [auto, native, torch]
    default: auto
    version_added: 0.2.0
  python:
    description: A Python 3.9 or newer on the node that has PyTorch.
    type: path
  image:
    description: An image whose C(python3) has PyTorch. It must be on the node already; it is never pulled.
    type: str
  try_images:
    description: Images to use as O(image) if they are on the node and hold PyTorch, unless O(backend=native).
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  try_pythons:
    description: The Pythons to try if nothing else has PyTorch, as paths that may contain C(*).
    type: list
    elements: str
    default: [~/pytorch/*/venv/bin/python, ~/primus-env/venv/bin/python]
    version_added: 0.2.0
  engine:
    description: The engine that runs O(image). By default, the one that holds the image.
  devices:
    description:
      - The GPUs to test, as bus addresses or as the runtime's numbers. By default, all.
      - V(cpu), or V(cpu:0), V(cpu:1) and so on, runs small PyTorch kernels on the CPU. That proves nothing about a
        GPU.
    type: list
    elements: str
    default: []
  level:
    description: V(quick) checks only the software and loads no GPU. V(burn_in) adds O(duration) seconds of full load.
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
  seed:
    description: The seed of the random data in the sweep, the exact products and the memory patterns. By default new.
    type: int
    version_added: 0.2.0
  sweep_seconds:
    description: For how long to repeat the native back end's sweep with further operands. By default it runs once.
    type: float
    default: 0
    version_added: 0.2.0
  skip:
    description: Checks to leave out, by id or by a pattern such as V(link.*). Their kernels do not run.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Test the GPUs of a node that has only ROCm
  gpuops.rocm.gpu_verify:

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
ran_with:
  description: The C(backend), C(python), C(image) and C(engine) that were chosen, to give to a further task.
  type: dict
  returned: success
  version_added: 0.2.0
measurements:
  description: The figures. What was not measured is null or empty.
  type: dict
  returned: success
  contains:
    backend:
      description: V(native); or, under PyTorch, the same as RV(measurements.platform).
      type: str
    platform:
      description: V(rocm), V(cuda) or V(cpu).
      type: str
      version_added: 0.2.0
    runtime:
      description: The versions of HIP and the BLAS, for the native back end.
      type: str
      version_added: 0.2.0
    seed:
      description: Give it as O(seed) to repeat the run.
      type: int
      version_added: 0.2.0
    torch:
      description: The version of PyTorch.
      type: str
    gpus:
      description:
        - By bus address, C(name), C(arch), C(partitions), C(bf16_tflops), C(copy_gb_s), C(host_to_gpu_gb_s),
          C(gpu_to_host_gb_s), C(memory_tested_bytes) and C(dense_digest). The native back end adds
          C(compute_units_tested).
        - The digest is the same on healthy GPUs with the same name, partition count and software. It is null where
          the BLAS does not repeat its own results.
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

from ..module_utils._base.errors import failing
from ..module_utils._catalog.engines import ENGINE_OPTION
from ..module_utils._measure.kernels.request import BACKENDS, OWN_PYTHONS
from ..module_utils._measure.kernels.verify import verify
from ..module_utils._node.facts.node import gather


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "backend": {"type": "str", "choices": list(BACKENDS), "default": "auto"},
            "python": {"type": "path"},
            "image": {"type": "str"},
            "try_images": {"type": "list", "elements": "str", "default": []},
            "try_pythons": {"type": "list", "elements": "str", "default": list(OWN_PYTHONS)},
            "engine": ENGINE_OPTION,
            "devices": {"type": "list", "elements": "str", "default": []},
            "level": {"type": "str", "choices": ["quick", "standard", "burn_in"], "default": "standard"},
            "timeout": {"type": "float", "default": 300},
            "duration": {"type": "float", "default": 600},
            "seed": {"type": "int"},
            "sweep_seconds": {"type": "float", "default": 0},
            "expect": {"type": "dict", "default": {}},
            "skip": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    with failing(module):
        module.exit_json(changed=False, **verify(module.params, gather))


if __name__ == "__main__":
    main()
