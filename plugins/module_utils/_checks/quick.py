"""The quick level: all checks that only read."""

from __future__ import annotations

# Importing a file of checks adds them to the suite, in this order.
from . import gpu_presence, job, gpu_health, pcie, software, host, network  # noqa: F401  # isort: skip
from .node import Node, suite

__all__ = ["Node", "suite"]
