"""The quick level: all checks that only read."""

from . import (
    adapter_firmware,
    adapters,
    blank,
    gpu_board,
    gpu_health,
    gpu_layout,
    gpu_power,
    gpu_presence,
    host,
    job,
    network,
    pcie,
    qos,
    routes,
    software,
    tuning,
    xgmi,
)
from .job import for_the_job
from .node import Node, suite

__all__ = ["Node", "for_the_job", "suite"]

# Importing a file of checks adds them to the suite. They run in this order, whoever imported which first.
_FILES = (
    gpu_presence,
    gpu_layout,
    job,
    gpu_health,
    gpu_power,
    xgmi,
    pcie,
    software,
    gpu_board,
    host,
    tuning,
    network,
    routes,
    adapters,
    adapter_firmware,
    qos,
    blank,
)
suite.rules.sort(key=lambda entry: [file.__name__ for file in _FILES].index(entry[1].__module__))
