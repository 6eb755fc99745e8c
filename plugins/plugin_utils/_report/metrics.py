"""The report has the same metrics as the check that runs on a node by itself."""

from __future__ import annotations

from ...module_utils._metrics import HELP, PREFIX, render

__all__ = ["HELP", "PREFIX", "render"]
