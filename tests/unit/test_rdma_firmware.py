"""rdma.firmware: which adapter firmware is known to be bad for GPU-initiated RDMA."""

import pytest

from tests.sim import write_node
from tests.support.nodes import check

DEVICES = {"mi355x_ionic": "ionic_0", "mi355x_bnxt": "bnxt_re0", "mi355x_roce": "mlx5_0"}


@pytest.mark.parametrize(
    ("profile", "version", "if_needed", "otherwise"),
    [
        ("mi355x_ionic", "1.117.1-a-63", "fail", "pass"),
        ("mi355x_ionic", "1.117.5-a-9", "warn", "pass"),
        ("mi355x_ionic", "1.110.0-a-79", "warn", "pass"),
        ("mi355x_ionic", "1.117.5-a45", "pass", "pass"),
        ("mi355x_ionic", "1.117.10-a-1", "pass", "pass"),
        ("mi355x_ionic", "N/A", "unknown", None),
        ("mi355x_bnxt", "231.2.63.0", "fail", "pass"),
        ("mi355x_bnxt", "235.2.40.0", "warn", "pass"),
        ("mi355x_bnxt", "235.2.86.0", "pass", "pass"),
        ("mi355x_bnxt", "237.1.99.0", "warn", "pass"),
        ("mi355x_bnxt", "238.1.0.0", "pass", "pass"),
        ("mi355x_roce", "231.2.63.0", None, None),
    ],
)
def test_only_a_site_that_needs_gpu_initiated_rdma_is_told_to_update(tmp_path, profile, version, if_needed, otherwise):
    root, device = write_node(tmp_path, profile), DEVICES[profile]
    (root / f"sys/class/infiniband/{device}/fw_ver").write_text(f"{version}\n")

    def status(needed):
        findings = check(root, expect={"gpu_initiated_rdma": needed})["findings"]
        return next(
            (f["status"] for f in findings if (f["check"], f["subject"]) == ("rdma.firmware", f"{device}:1")), None
        )

    assert (status("yes"), status(False)) == (if_needed, otherwise)
