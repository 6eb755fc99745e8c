"""Simulated nodes: a description (model.py), named changes to it (faults.py), and its files (files.py).

A simulated node proves our logic and nothing more. In tests/integration/test_real_tools.py, real tools read it.
"""

import zlib

from .faults import CHANGES
from .files import write
from .model import PROFILES


def write_node(path, profile="mi355x", faults=(), machine=None):
    """Write a node's sys/, proc/, dev/, etc/ and var/ under ``path``, and return the path.

    Nodes with different ``machine`` names have different serial numbers.
    """
    node = PROFILES[profile]()
    if machine:
        node.batch = f"{zlib.crc32(machine.encode()) % 10**8:08}"
    for fault in [faults] if isinstance(faults, str) else faults:
        CHANGES[fault](node)
    return write(node, path)
