"""report.json conforms to docs/report.schema.json, and a finding's fix is machine-readable."""

import json

import pytest

from tests.sim import CHANGES, write_node
from tests.support import fleet
from tests.support.ansible import CHECKOUT
from tests.support.nodes import check
from tests.support.schema import SCHEMA, VALIDATOR, conforms

STORED = sorted(CHECKOUT.glob("tests/stored/reports/*"))
FAULTS = ["gpu_off_bus", "gpu_busy", "hca_misspelt", "driver_inbox"]


def test_a_report_of_many_faults_conforms(tmp_path):
    assert set(FAULTS) <= set(CHANGES)
    results = [check(write_node(tmp_path / fault, faults=fault), expect={"rocm_version": "6.4"}) for fault in FAULTS]
    report = conforms(json.loads(json.dumps(fleet.report([*results, {"unreachable": True, "msg": "No route."}]))))
    found = {
        (f["check"], f["blame"], f["action"], f.get("role")) for h in report["hosts"].values() for f in h["findings"]
    }
    assert {
        ("gpu.count", "node", "by_hand", None),
        ("gpu.idle", "job", "by_hand", None),
        ("rdma.ports", "setup", "by_hand", None),
        ("rocm.version", "node", "role", "rocm_sdk"),
        ("host.reachable", "setup", "by_hand", None),
    } <= found


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_stored_report_is_valid(path):
    VALIDATOR.check_schema(SCHEMA)
    assert list(VALIDATOR.iter_errors(json.loads(path.read_text()))) == []


@pytest.mark.parametrize("wrong", [{"status": "ok"}, {"blame": "gpu"}, {"action": "role"}, {"check": None}])
def test_a_report_with_a_malformed_finding_is_invalid(wrong):
    report = json.loads(STORED[0].read_text())
    next(iter(report["hosts"].values()))["findings"][0].update(wrong)
    assert not VALIDATOR.is_valid(report)
