#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: vllm_server
short_description: Run vLLM servers as systemd services
version_added: 0.1.0
description:
  - Checks that each model fits the disk and the GPUs, downloads it, and waits until its server answers a completion.
  - Restarts a server only when its settings change, and goes back to the last working ones if the new ones fail.
  - Needs root, and the images in root's store. Supports check mode and diffs.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.engine
  - gpuops.rocm.attributes
options:
  servers:
    description:
      - The servers, with the keys that the role C(vllm) takes in C(vllm_servers).
      - Each needs C(name), C(model) and C(image).
    type: list
    elements: dict
    required: true
  images:
    description: What M(gpuops.rocm.image_lock) returned. An image that is not among these is run by its name.
    type: list
    elements: dict
    default: []
  engine:
    description: The container engine. By default, the one installed.
  api_key:
    description: The key that clients must send. A server on a public address needs one.
    type: str
  hf_token:
    description: The token for gated and private models. The node does not keep it.
    type: str
  hub_url:
    description: The Hugging Face hub, or a mirror.
    type: str
    default: https://huggingface.co
  cache_dir:
    description: The model cache. By default, C(hf) on the data drive.
    type: str
  timeout:
    description: Seconds for a server to answer, after its download.
    type: int
    default: 1800
  progress_interval:
    description: Seconds between two lines of progress.
    type: int
    default: 20
  job:
    description: Set by the action plugin. Leave it out.
    type: str
"""

EXAMPLES = r"""
- name: Serve a model on two GPUs
  gpuops.rocm.vllm_server:
    servers:
      - name: chat
        model: Qwen/Qwen2.5-72B-Instruct
        image: docker.io/vllm/vllm-openai-rocm:v0.34.0
        devices: 0-1
  become: true
"""

RETURN = r"""
actions:
  description: What was changed, or in check mode would be.
  type: list
  elements: str
  returned: always
servers:
  description:
    - The servers that answer, each with C(name), C(service), C(host), C(url), C(model), C(commit), C(gpus),
      C(tensor_parallel_size) and the text of its C(completion), which is null in check mode.
  type: list
  elements: dict
  returned: unless the settings were refused
failures:
  description: For each server that did not answer, C(name), C(summary), C(outcome) and the end of its C(log).
  type: list
  elements: dict
  returned: when a server failed
summary:
  description: The servers, in words.
  type: str
  returned: on success, or when a server answers
simulated:
  description: Whether the node's hardware is simulated.
  type: bool
  returned: unless the settings were refused
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._catalog.engines import ENGINE_OPTION
from ..module_utils._system.changes import run_module
from ..module_utils._workloads.vllm.converge import converge


def main() -> None:
    arguments = {
        "servers": {"type": "list", "elements": "dict", "required": True},
        "images": {"type": "list", "elements": "dict", "default": []},
        "engine": ENGINE_OPTION,
        "api_key": {"type": "str", "no_log": True},
        "hf_token": {"type": "str", "no_log": True},
        "hub_url": {"type": "str", "default": "https://huggingface.co"},
        "cache_dir": {"type": "str"},
        "timeout": {"type": "int", "default": 1800},
        "progress_interval": {"type": "int", "default": 20},
        "job": {"type": "str"},
    }
    run_module(AnsibleModule(argument_spec=arguments, supports_check_mode=True), converge)


if __name__ == "__main__":
    main()
