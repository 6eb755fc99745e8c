#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Gather facts about AMD GPUs
version_added: 0.1.0
description:
  - Reads sysfs and the KFD topology. It needs no root, no ROCm and no vendor tool, and changes nothing.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.node
  - gpuops.rocm.attributes.read_only
"""

EXAMPLES = r"""
- name: Gather GPU facts
  gpuops.rocm.gpu_facts:

- name: Show the models
  ansible.builtin.debug:
    msg: "{{ ansible_facts.rocm.gpus | map(attribute='model') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts, under C(rocm). What is not known is null.
  type: dict
  returned: success
  contains:
    rocm:
      description: The node's C(gpus), C(driver), C(rocm), C(host), C(rdma_ports) and C(interfaces).
      type: dict
      contains:
        gpus:
          description:
            - One entry for each physical GPU, in bus order.
            - A GPU has no partitions if the compute driver lacks it, or if it is hidden from this container.
            - C(firmware.mec) is the version of the compute firmware, as KFD gives it.
            - C(drives_screen) says whether one of its physical connectors is enabled.
            - C(slot) is the name that the kernel or the firmware gives its physical slot. A virtual machine has none.
          type: list
          elements: dict
          sample:
            - bdf: "0000:05:00.0"
              device_id: "0x74a1"
              model: MI300X
              gfx: gfx942
              compute_units: 304
              vram_bytes: 206141652992
              xgmi_hive: "15188982192727901047"
              partitions: [{render_minor: 128, compute_units: 304}]
              firmware: {mec: 177, sdma: 24}
              drives_screen: false
              slot: "28"
        host:
          description:
            - The machine around the GPUs.
            - C(vendor), C(product) and C(serial) are from its firmware. Only root can read C(serial).
          type: dict
        rdma_ports:
          description:
            - One entry for each RDMA port.
            - C(pcie.bdf), C(slot), C(guid) and C(board_id) identify its adapter.
          type: list
          elements: dict
        switches:
          description: Always empty. The facts of M(gpuops.rocm.node_check) have each port's switch.
          type: dict
        job:
          description: Inside a Slurm job's step, its C(id) and the GPUs that it was C(given). Otherwise null.
          type: dict
        simulated:
          description: Whether the C(sys) folder that was read is something other than a running kernel's.
          type: bool
        stalled:
          description: The reads that did not return in time.
          type: list
          elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._node.facts.node import PLACE, gather


def main() -> None:
    module = AnsibleModule(argument_spec=PLACE, supports_check_mode=True)
    with failing(module):
        module.exit_json(changed=False, ansible_facts={"rocm": gather(**module.params)})


if __name__ == "__main__":
    main()
