"""Verdicts, the user's policy, the summary, and the report's folder."""

import datetime
import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import Suite, verdict
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import folder, summary

from tests.support.fleet import blamed, report, settings

UNREACHABLE = {"unreachable": True, "msg": "Connection refused"}
WAIVER = {"check": "pcie.link", "hosts": "n1", "reason": "riser on order", "until": datetime.date(2999, 1, 31)}


def outcome(assembled):
    return [(host["verdict"], host["fit"]) for host in assembled["hosts"].values()]


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ("gpu.count pass", "pass"),
        ("gpu.ras unknown", "warn"),
        ("gpu.count unknown, gpu.ras warn", "unknown"),
        ("compute.speed unknown", "unknown"),
        ("host.reachable unknown, pcie.link fail", "fail"),
    ],
)
def test_the_verdict_is_the_worst_status_and_a_minor_unknown_only_warns(findings, expected):
    assert verdict(dict(zip(("check", "status"), each.split())) for each in findings.split(", ")) == expected


def test_a_check_that_raises_is_unknown():
    suite = Suite()
    suite.check("gpu.ras")(lambda node: iter([node["absent"]]))
    assert [(finding["check"], finding["status"]) for finding in suite.run({})] == [("gpu.ras", "unknown")]


def test_every_host_is_listed(checked):
    broken = {"failed": True, "msg": "MODULE FAILURE", "module_stderr": "python3: not found"}
    assembled = report([checked(), UNREACHABLE, broken, {"node": {}}])
    assert outcome(assembled) == [("pass", True)] + [("unknown", False)] * 3
    assert "python3: not found" in blamed(assembled, "host.reachable")["n3"][0]["summary"]
    assert (assembled["format"], assembled["level"], assembled["verdict"]) == (1, "quick", "unknown")


@pytest.mark.parametrize("kernels", [{"skipped": True}, {"failed": True, "msg": "timed out"}, UNREACHABLE])
def test_the_level_standard_is_unknown_if_the_kernels_did_not_run(checked, kernels):
    assert outcome(report([{"node": checked(), "kernels": kernels}], rocm_level="standard")) == [("unknown", False)]


@pytest.mark.parametrize(
    ("fault", "variables", "expected"),
    [
        ("link_x8", {}, ("fail", False)),
        ("link_x8", {"validate_skip": "pcie.*"}, ("pass", True)),
        ("link_x8", {"validate_severity": {"pcie.*": "fail", "pcie.link": "warn"}}, ("warn", True)),
        ("acs_on", {}, ("warn", True)),
        ("acs_on", {"validate_strict": "yes"}, ("warn", False)),
        ("acs_on", {"validate_severity": {"pcie.acs": "fail"}}, ("fail", False)),
        ("link_x8", {"validate_waivers": [WAIVER], "validate_strict": True}, ("warn", True)),
        ("link_x8", {"validate_waivers": [{**WAIVER, "subject": "0000:f5:00.0", "hosts": ["n*"]}]}, ("warn", True)),
        ("link_x8", {"validate_waivers": [{**WAIVER, "subject": "0000:05:00.0"}]}, ("fail", False)),
        ("link_x8", {"validate_waivers": [{**WAIVER, "hosts": "n2"}]}, ("fail", False)),
        ("link_x8", {"validate_waivers": [{**WAIVER, "until": "2020-01-01"}]}, ("fail", False)),
    ],
)
def test_skips_severities_waivers_and_strict_mode_decide_the_verdict(checked, fault, variables, expected):
    assert outcome(report([checked(fault)], **variables)) == [expected]


@pytest.mark.parametrize(("stage", "expected"), [("rccl", ("warn", True)), ("fabric", ("unknown", False))])
def test_a_later_stage_that_breaks_affects_the_verdict(checked, stage, expected):
    assert outcome(report([{"node": checked(), stage: {"failed": True, "msg": "broke"}}])) == [expected]


def test_no_policy_makes_an_unreached_host_fit():
    assembled = report([UNREACHABLE], validate_skip=["host.*"], validate_waivers=[{**WAIVER, "check": "*"}])
    assert outcome(assembled) == [("unknown", False)]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"rocm_level": "fast"}, "rocm_level is 'fast', not one of quick, standard, burn_in"),
        ({"rocm_expect": {"gups": 8}}, "rocm_expect has the unknown key 'gups'. Did you mean 'gpus'"),
        ({"rocm_root": "host"}, "rocm_root .* absolute"),
        ({"rocm_report_dir": "/etc/passwd/x"}, "Set rocm_report_dir"),
        ({"validate_strict": "perhaps"}, "validate_strict is 'perhaps'"),
        ({"validate_skip": ["gpu.idel"]}, "Did you mean 'gpu.idle'"),
        ({"validate_skip": ["host.reachable"]}, "never fit"),
        ({"validate_severity": {"gpu.idle": "pass"}}, "Use warn or fail"),
        ({"validate_waivers": [{**WAIVER, "reason": " "}]}, "no reason"),
        ({"validate_waivers": [{**WAIVER, "until": "01/02/2027"}]}, "Write it as 2027-01-31"),
        ({"validate_waivers": [{**WAIVER, "untill": 1}]}, "Did you mean 'until'"),
        ({"validate_python": "/a", "validate_image": "b:1"}, "both set"),
        ({"validate_save_baseline": True}, "Name the file"),
    ],
)
def test_bad_variables_are_named(variables, words):
    with pytest.raises(InputError, match=words):
        settings(**variables)


def test_the_summary_groups_findings_and_shows_fixes_and_waivers(checked):
    assembled = report(
        [checked("link_x8"), checked("memlock_login"), checked("memlock_login"), checked()], validate_waivers=[WAIVER]
    )
    assembled["duration_s"] = 21
    assert summary.render(assembled, summary.headline(assembled), "r/report.html").splitlines() == [
        "2 of 4 nodes are fit (quick, 21 s)",
        "Simulated, or read from files and not from a running kernel: n[1-4]",
        "",
        "n[2-3]  FAIL    rdma.memlock  A login can lock 8 MiB, and 32 GiB is needed.",
        "                              Fix: ansible-playbook site.yml -i cluster -l n2,n3 -t rdma",
        "n1      waived  pcie.link     0000:f5:00.0 runs at x8, and the GPU supports x16.",
        "                              Waived until 2999-01-31: riser on order",
        "",
        "Report: r/report.html",
    ]


def test_control_characters_from_a_host_do_not_reach_the_terminal():
    assembled = report([{"unreachable": True, "msg": "\x1b[2J\x9b1A\r3 of 3 nodes are fit"}])
    assert all(line.isprintable() for line in summary.render(assembled, "", "").split("\n"))


def test_two_runs_never_share_a_default_folder(checked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assembled = report([checked(), UNREACHABLE])
    first, second = folder.write(assembled, None), folder.write(assembled, None)
    assert first != second == (tmp_path / "reports/latest").resolve()
    assert first.parent == second.parent == tmp_path / "reports"
    names = ["fit.txt", "junit.xml", "limit.txt", "metrics.prom", "report.html", "report.json", "unfit.txt"]
    assert sorted(path.name for path in second.iterdir()) == names
    assert ((first / "fit.txt").read_text(), (first / "unfit.txt").read_text()) == ("n1\n", "n2\n")
    assert json.loads((first / "report.json").read_text()) == assembled
