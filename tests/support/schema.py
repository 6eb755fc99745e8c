"""Hold a report to docs/report.schema.json."""

import json

import jsonschema

from .ansible import CHECKOUT

SCHEMA = json.loads((CHECKOUT / "docs/report.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
OF_THE_LEDGER = {"settled", "repair", "proven"}


def conforms(report):
    """A report of this release also has the newer keys, and none that the schema lacks."""
    VALIDATOR.validate(report)
    assert set(report) <= set(SCHEMA["properties"])
    for host in report["hosts"].values():
        assert set(host) | OF_THE_LEDGER == set(SCHEMA["$defs"]["host"]["properties"])
        for finding in host["findings"]:
            assert {"blame", "action"} <= set(finding) <= set(SCHEMA["$defs"]["finding"]["properties"])
            assert finding["blame"] or finding["status"] in ("pass", "unknown") or "waiver" in finding, finding
    return report
