"""The report applies the same policy as the check that runs on a node by itself."""

from __future__ import annotations

from ...module_utils._policy import apply, is_fit

__all__ = ["apply", "is_fit"]
