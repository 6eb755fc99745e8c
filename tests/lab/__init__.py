"""Real test hosts with no GPU, container engine or virtual machine: see docs/development.md."""

from .lab import SETTINGS, TEST_PYTHON, USER, Host, Lab
from .system import LabError

__all__ = ["SETTINGS", "TEST_PYTHON", "USER", "Host", "Lab", "LabError"]
