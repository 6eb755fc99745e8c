"""Every check, wherever it runs."""

from __future__ import annotations

from typing import Any

from ..module_utils._checks import kernels, primus, quick, rccl
from ..module_utils._findings import Suite
from ._fabric import checks as fabric
from ._fleet import checks as fleet
from ._report import run

SUITES: dict[str, Suite[Any]] = {
    "node_check": quick.suite,
    "gpu_verify": kernels.suite,
    "rccl_test": rccl.suite,
    "fabric": fabric.suite,
    "fleet": fleet.suite,
    "run": run.suite,
    "primus": primus.suite,
}
# Those that validation runs.
ALL = sorted({check_id for suite in SUITES.values() if suite is not primus.suite for check_id in suite.ids})
