"""Grouping, junit.xml, and the parts of report.html that need no browser."""

import re
import shlex
from xml.etree import ElementTree

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import unknown
from ansible_collections.gpuops.rocm.plugins.module_utils._base.hostlist import fold_hosts
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import drawing, html, junit, plots
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.grouping import group_findings
from hypothesis import given
from hypothesis import strategies as st

from tests.support import reports
from tests.support.reports import BDFS, finding, host, narrow_link, old_driver, report, waived


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ([*(f"node{n:02}" for n in range(12, 0, -1)), "login"], "node[01-12],login"),
        (["n9", "n10", "n12", "n9"], "n[9-10,12]"),
        (["gpu1.dc2", "gpu2.dc2", "gpu3.dc2"], "gpu[1-3].dc2"),
        (["10.0.0.1", "10.0.0.2", "10.0.1.7"], "10.0.0.[1-2],10.0.1.7"),
        (["node", "node1", "node01"], "node,node[1,01]"),
        ([], ""),
    ],
)
def test_host_names_fold_into_ranges(names, folded):
    assert fold_hosts(names) == folded


def unfold(folded):
    for head, ranges, tail in re.findall(r"([^,\[]*)(?:\[([^\]]*)\]([^,]*))?(?:,|$)", folded):
        if head and not ranges:
            yield head
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges):
            yield from (f"{head}{n:0{len(first)}}{tail}" for n in range(int(first), int(last or first) + 1))


@given(st.sets(st.text("ab019.", min_size=1, max_size=4), max_size=60))
def test_folding_loses_and_invents_no_host(names):
    assert sorted(unfold(fold_hosts(sorted(names)))) == sorted(names)


def test_groups_come_worst_first_and_one_command_covers_their_hosts():
    groups = group_findings(reports.fleet(6))
    assert [(group["check"], group["hosts"]) for group in groups] == [
        ("pcie.link", ["node03"]),
        ("host.reachable", ["node04"]),
        ("fleet.drift", ["node01", "node02"]),
        ("rdma.memlock", ["node05"]),
    ]
    assert groups[2]["fix"] == "ansible-playbook site.yml -i cluster -l node01,node02 -t amdgpu_driver"


def test_a_command_inside_a_fixs_text_is_grouped_and_shown_as_code():
    hosts = {name: host({**old_driver(name), "fix": f"Stop jobs, then: {old_driver(name)['fix']}"}) for name in "ab"}
    assert f"<code>{old_driver('a,b')['fix']}</code>" in html.render(report(hosts))


def test_a_pasted_text_is_never_called_fit():
    page = html.render(report({"dmesg.txt": {**host(), "facts": {}, "findings": [old_driver("a")]}}))
    assert "<h1>Failures in 0 of 1 source</h1>" in page


def test_skipped_checks_are_announced():
    assert "left out on request: pcie.*." in html.render(report({"a": {**host(), "skipped": ["pcie.*"]}}))


def test_a_host_name_stays_one_word_in_the_command():
    (group,) = group_findings(report({name: host(old_driver(name)) for name in ("a;b", "c")}))
    assert shlex.split(group["fix"])[5] == "a;b,c"


def test_a_group_does_not_give_one_hosts_figures_to_another():
    (group,) = group_findings(report({"a": host(narrow_link(BDFS[0], 8)), "b": host(narrow_link(BDFS[1], 4))}))
    assert f"Shown for a {BDFS[0]}" in group["summary"]
    assert group["subjects"] == BDFS[:2]


def test_a_waived_finding_is_not_grouped_with_an_unwaived_one():
    assert len(group_findings(report({"a": host(waived()), "b": host({**waived(), "waiver": None})}))) == 2


def red_suites(result):
    suites = ElementTree.fromstring(junit.render(result))
    return [suite.get("name") for suite in suites if int(suite.get("failures")) + int(suite.get("errors"))]


def test_junit_is_red_exactly_for_unfit_hosts():
    result = reports.fleet(6)
    result["hosts"]["no-sensor"] = host(finding("gpu.thermal", unknown(None, "No sensor.")))
    result["hosts"]["silent"] = {**reports.unreached(), "findings": []}
    assert red_suites(result) == ["node03", "node04", "silent"]
    for each in result["hosts"].values():
        each["fit"] = each["verdict"] == "pass"
    assert red_suites({**result, "strict": True}) == [name for name in result["hosts"] if name != "node06"]


def test_junit_counts_cases_names_them_apart_and_shows_waivers():
    root = ElementTree.fromstring(junit.render(report({"a": host(narrow_link(), waived())})))
    names = [case.get("name") for case in root.iter("testcase")]
    assert (len(set(names)), root.get("failures"), root.get("skipped")) == (int(root.get("tests")), "1", "1")
    assert "Waived until 2027-01-31" in root.find(".//skipped").text


def test_a_hosts_text_is_escaped_in_junit():
    root = ElementTree.fromstring(junit.render(reports.hostile()).encode())
    assert root.find(".//failure").get("message") == re.sub("[\x1b\0\udcff]", "\ufffd", reports.HOSTILE)


def test_two_hives_are_drawn_apart_and_the_faulty_gpu_is_marked():
    gpus = [{"bdf": bdf, "xgmi_peers": [b for b in BDFS[at // 4 * 4 :][:4] if b != bdf]} for at, bdf in enumerate(BDFS)]
    picture = drawing.lay_out(gpus, [narrow_link()])
    assert picture["xgmi_count"] == 12
    assert [(gpu["bdf"], gpu["link_status"]) for gpu in picture["gpus"] if gpu["status"]] == [(BDFS[2], "fail")]


def test_a_dip_of_one_sample_survives_in_a_long_burn_in():
    points = [{"t_s": second, "bf16_tflops": 300 if second == 2001 else 600} for second in range(4001)]
    (chart,) = plots.burn_in({"burn_in": {"gpu": points}})["charts"]
    assert f"L{plots.WIDTH // 2} {plots.HEIGHT // 2}L" in chart["paths"][0]
    assert chart["paths"][0].count("L") < plots.CURVE_POINTS


def test_the_page_renders_nodes_with_few_or_no_facts():
    bare = {**host(), "facts": {"gpus": [{"bdf": BDFS[0], "link": None, "xgmi_peers": None}], "driver": None}}
    bare["measurements"] = {
        "kernels": {"gpus": {"cpu": {"name": "CPU", "bf16_tflops": 0, "copy_gb_s": None}}},
        "rccl": {},
    }
    page = html.render(report({"bare": bare, "gone": reports.unreached()}))
    assert "<h1>1 of 2 nodes are fit</h1>" in page
    assert "None" not in page


def test_the_matrix_of_pairs_keeps_the_worst_nodes():
    hosts = {f"n{number}": host() for number in range(100)}
    for number, each in enumerate(hosts.values()):
        odd = {90: (3.5, "slow"), 70: (None, "broken")}.get(number & ~1, (40, None))
        each["measurements"] = {"fabric": {"pairs": [{"peer": f"n{number ^ 1}", "gb_s": odd[0], "trouble": odd[1]}]}}
    matrix = plots.pair_matrix(hosts)
    assert (len(matrix["columns"]), matrix["left_out"]) == (32, 68)
    assert [cell["text"] for name in ("n70", "n91") for cell in matrix["rows"][name] if cell] == ["broken", "3.5"]
    assert 'class="low">broken' in html.render(report(hosts))
