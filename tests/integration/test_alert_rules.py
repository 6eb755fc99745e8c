"""examples/prometheus/alerts.yml in the real promtool, on the series that we write."""

import json
import re
import subprocess
from datetime import datetime, timezone

import pytest
import yaml
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import by_hand, fail
from ansible_collections.gpuops.rocm.plugins.module_utils._node import metrics

from tests.support import packages, reports
from tests.support.ansible import CHECKOUT

FILE = CHECKOUT / "examples/prometheus/alerts.yml"
RULES = {rule["alert"]: rule for group in yaml.safe_load(FILE.read_text())["groups"] for rule in group["rules"]}
MINUTES = 8 * 24 * 60  # promtool's clock starts in 1970, and a proof has to grow old
NOW = MINUTES * 60
DAY = 86400


def timestamp(ago):
    return datetime.fromtimestamp(NOW - ago, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def sick():
    return reports.host(reports.narrow_link())


def in_use():
    host = reports.host(reports.finding("gpu.idle", fail(None, "A job holds it.", fix=by_hand("job", "Wait."))))
    host["facts"]["gpus"][0]["holders"] = [{"pid": 4242}]
    return host


def proven(ago):
    return {**reports.host(), "proven": ago and timestamp(ago)}


def prom_file(*hosts, ago=60):
    report = reports.report({f"n{number}": host for number, host in enumerate(hosts, 1)})
    return metrics.render({**report, "started": timestamp(ago)})


def sick_alerts(*names):
    return [("GpuNodeSick", {"host": name}) for name in names]


# The file that each exporter serves, and the alerts that fire, with their labels.
CASES = {
    "sound": ([prom_file(reports.host(), reports.host(reports.old_driver("n2")), reports.host(reports.waived()))], []),
    "in use": ([prom_file(*[in_use()] * 4)], []),
    "sick, by two reports": ([prom_file(sick(), reports.unreached()), prom_file(sick())], sick_alerts("n1", "n2")),
    "three of 12": ([prom_file(*[sick()] * 3, *[reports.host()] * 9)], sick_alerts("n1", "n2", "n3")),
    "three of 11": ([prom_file(*[sick()] * 3, *[reports.host()] * 8)],
                    [*sick_alerts("n1", "n2", "n3"), ("GpuFleetSick", {})]),
    "proofs": ([prom_file(proven(7 * DAY + 60), proven(7 * DAY - 60), proven(None))],
               [("GpuNodeProofOld", {"host": "n1"})]),
    "stale": ([prom_file(reports.host(), ago=ago) for ago in (3660, 3540)],
              [("GpuCheckStale", {"instance": "e1"})]),
    "nothing": ([], [("GpuMetricsAbsent", {})]),
}  # fmt: skip


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    program = packages.unpacked("prometheus", tmp_path_factory.mktemp("prometheus"), "promtool")

    def run(*arguments):
        done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def scraped(texts):
    for number, text in enumerate(texts, 1):
        for name, labels, value in re.findall(r"(?m)^(\w+)(?:{(.*)})? (\S+)$", text):
            series = f'{name}{{instance="e{number}",{labels}}}'
            yield {"series": series, "values": f"_x{MINUTES // 15 - 2} {value}+0x4"}


def expected(name, labels):
    summary = re.sub(r"{{ \$labels\.(\w+) }}", lambda found: labels[found[1]], RULES[name]["annotations"]["summary"])
    summary = summary.replace("{{ $value }}", "3")
    return {"exp_labels": {**RULES[name]["labels"], **labels}, "exp_annotations": {"summary": summary}}


def test_promtool_accepts_the_rules(promtool):
    assert f"SUCCESS: {len(RULES)} rules found" in promtool("check", "rules", FILE)


@pytest.mark.parametrize(("texts", "firing"), CASES.values(), ids=CASES)
def test_only_the_expected_alerts_fire(promtool, tmp_path, texts, firing):
    alerts = [
        {
            "alertname": name,
            "eval_time": f"{MINUTES}m",
            "exp_alerts": [expected(*each) for each in firing if each[0] == name],
        }
        for name in RULES
    ]
    test = {"interval": "15m", "input_series": list(scraped(texts)), "alert_rule_test": alerts}
    whole = {"rule_files": [str(FILE)], "evaluation_interval": "15m", "tests": [test]}
    (tmp_path / "test.yml").write_text(json.dumps(whole))
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "test.yml")


def test_each_alert_has_a_case_and_a_row_in_the_manual():
    assert {name for _texts, firing in CASES.values() for name, _labels in firing} == set(RULES)
    assert re.findall(r"(?m)^\| `(Gpu\w+)`", (CHECKOUT / "docs/unattended.md").read_text()) == list(RULES)


def test_the_rules_use_only_metrics_that_we_write():
    used = {name for rule in RULES.values() for name in re.findall(r"\w*_\w*", rule["expr"])}
    assert used and used <= {metrics.PREFIX + name for name in metrics.HELP}
