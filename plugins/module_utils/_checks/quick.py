"""The quick level: all checks that only read."""

from __future__ import annotations

# Importing a file of checks adds them to the suite, in this order.
from . import (  # noqa: F401  # isort: skip
    gpu_presence, gpu_layout, job, gpu_health, pcie, software, host, tuning, network,
)  # fmt: skip
from .node import Node, suite

__all__ = ["Node", "suite"]
