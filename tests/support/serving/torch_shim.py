"""Installed as `torch`, this is the tests' CPU build, answering as a ROCm build would on the simulated MI355X node.

It sees the GPUs whose device files open, as far as HIP_VISIBLE_DEVICES allows. A line that sets
LAB_TORCH_PATH is put before it when it is packed.
"""

import os
import sys

BUSES = (0x05, 0x15, 0x65, 0x75, 0x85, 0x95, 0xE5, 0xF5)

sys.path[:0] = os.environ["LAB_TORCH_PATH"].split(":")
del sys.modules["torch"]
import pretend_rocm  # noqa: E402

nodes = {f"0000:{bus:02x}:00.0": f"/dev/dri/renderD{128 + index}" for index, bus in enumerate(BUSES)}
found = [address for address, node in nodes.items() if os.access(node, os.W_OK) and os.access("/dev/kfd", os.W_OK)]
if "HIP_VISIBLE_DEVICES" in os.environ:
    found = [found[int(number)] for number in os.environ["HIP_VISIBLE_DEVICES"].split(",")]
pretend_rocm.install(found, arch="gfx950", built_for=os.environ.get("LAB_BUILT_FOR", "gfx950").split())
