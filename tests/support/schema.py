"""Validate a report against docs/report.schema.json."""

import json

import jsonschema

from .ansible import CHECKOUT

SCHEMA = json.loads((CHECKOUT / "docs/report.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
LEDGER_KEYS = {"settled", "repair", "proven"}


def conforms(report):
    """Validate it. A report of this release must also have the newer, optional keys, and none that the schema lacks."""
    VALIDATOR.validate(report)
    assert set(report) <= set(SCHEMA["properties"])
    for host in report["hosts"].values():
        assert set(host) | LEDGER_KEYS == set(SCHEMA["$defs"]["host"]["properties"])
        for finding in host["findings"]:
            assert {"blame", "action"} <= set(finding) <= set(SCHEMA["$defs"]["finding"]["properties"])
            assert finding["blame"] or finding["status"] in ("pass", "unknown") or "waiver" in finding, finding
    return report
