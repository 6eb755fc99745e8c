"""Every check, wherever it runs."""

from typing import Any

from ...module_utils._base.findings import Suite
from ...module_utils._measure.kernels.checks import suite as kernels
from ...module_utils._measure.rccl import checks as rccl
from ...module_utils._measure.rdma import checks as rdma
from ...module_utils._node.checks import quick
from ...module_utils._workloads.primus import checks as primus
from .._gate import result
from .._gate.fabric import checks as fabric
from .._gate.fleet import checks as fleet
from .._ledger import checks as ledger

SUITES: dict[str, Suite[Any]] = {
    "node_check": quick.suite,
    "gpu_verify": kernels.suite,
    "rdma_check": rdma.suite,
    "rccl_test": rccl.suite,
    "fabric": fabric.suite,
    "fleet": fleet.suite,
    "ledger": Suite(ledger.after.rules + ledger.before.rules),
    "run": result.suite,
    "primus": primus.suite,
}
ACCEPT = ("accept.rvs", "accept.transferbench", "accept.agfhc")  # the playbook accept hands these to the gate
# The ids of the checks that validation runs.
ALL = sorted({*ACCEPT, *(check_id for suite in SUITES.values() if suite is not primus.suite for check_id in suite.ids)})
