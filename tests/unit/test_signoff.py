"""When the sign-off says accepted, and what it shows."""

import re

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import REPLACE, fail, ok
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog.acceptance import GUIDES
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.result import of_test, system
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.accept import output, plan, rows, signoff, tickets

from tests.support import fleet, ledger

BY_HAND = ["bios", "firmware", "rocblas", "babelstream"]
RAS = {**fail(ledger.LAST, "2 uncorrectable errors.", fix=REPLACE), "check": "gpu.ras"}


def settings(profile="full"):
    given = {"accept_profile": profile, "accept_burn_in_seconds": None, "accept_skip": [], "__workspaces": []}
    return {**fleet.settings(), **given}


def judged(*faults, signed=BY_HAND, profile="mi300x", host=None, variables=None, node=None, **changes):
    """A node whose steps have all passed, except for ``changes`` to their results. None removes a result."""
    stages = ledger.node("a", "rocm_7", *faults, profile=profile, **host or {})
    stages["node"]["findings"] = [each for each in stages["node"]["findings"] if each["check"] != "rocm.runtime"]
    entry = fleet.report([stages], **variables or {})["hosts"]["n1"]
    checks = ("compute.exact", "memory.pattern", "rccl.correct", "rccl.bandwidth")
    passed = {"verdict": "pass", "findings": [{**ok(None, "Fine."), "check": check} for check in checks]}
    planned = plan.request(settings("short" if (node or {}).get("is_short") else "full"), entry["facts"])["steps"]
    results = {
        step["id"]: {**passed, "arguments": step["arguments"], "started": 0, "ended": 1, "logs": [],
                     "parts": [gpu["bdf"] for gpu in entry["facts"]["gpus"]],
                     "system": system(entry["facts"]), **changes.get(step["id"], {})}
        for step in planned
        if changes.get(step["id"], {}) is not None
    }  # fmt: skip
    entries = signed if signed and isinstance(signed[0], dict) else [{"step": signed, "by": "the buyer"}] * bool(signed)
    node = rows.Node(entry, results, [step["id"] for step in planned], "", False)._replace(**node or {})
    return signoff.of_node("n1", node, signoff.signatures(entries), "2027-01-01T00:00:00Z")


def verdict_and_open_rows(node):
    return node["verdict"], {row["id"]: row["status"] for row in node["rows"] if signoff.is_open(row)}


def test_a_node_is_accepted_only_once_the_manual_steps_are_signed():
    expected = {"rocblas": "not run", "babelstream": "not run", "bios": "by hand", "firmware": "by hand"}
    assert verdict_and_open_rows(judged(signed=[])) == ("incomplete", expected)
    assert verdict_and_open_rows(judged()) == ("accepted", {})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"rvs_gst": None}, ("incomplete", {"rvs_gst": "not run"})),
        ({"burn_in_3": None}, ("incomplete", {"burn_in": "not run"})),
        ({"rvs_gst": {"verdict": "warn"}}, ("incomplete", {"rvs_gst": "by hand"})),
        ({"rvs_mem": {"events": [RAS]}}, ("failed", {"rvs_mem": "fail"})),
        ({"burn_in_1": {"reboots": 1}}, ("incomplete", {"burn_in": "by hand"})),
        ({"rccl": {"findings": []}}, ("incomplete", {"rccl": "not run"})),
        ({"standard": {"system": {"serials": {}}}}, ("incomplete", {"standard": "not run"})),
        ({"host": {"memory_bytes": 1 << 40}}, ("failed", {"memory": "fail"})),
    ],
)
def test_a_step_that_did_not_fully_pass_blocks_acceptance(change, expected):
    assert verdict_and_open_rows(judged(**change)) == expected


@pytest.mark.parametrize(
    ("fault", "row"),
    [
        ("gpu_off_bus", "gpus"),
        ("link_x8", "links"),
        ("iommu_translated", "boot"),
        ("log_timeout", "errors"),
        ("port_down", "other"),
    ],
)
def test_a_fault_from_the_quick_checks_fails_its_row(fault, row):
    verdict, found = verdict_and_open_rows(judged(fault))
    assert (verdict, found[row]) == ("failed", "fail")


def test_an_optional_step_need_not_run_and_must_not_fail():
    signed = ["bios", "firmware", "workload"]
    assert verdict_and_open_rows(judged(profile="mi355x", signed=signed, rvs_level_4=None)) == ("accepted", {})
    assert judged(profile="mi355x", signed=signed, rvs_level_4={"verdict": "fail"})["verdict"] == "failed"


def test_a_gpu_model_that_the_guide_lacks_is_not_accepted():
    verdict, rows = verdict_and_open_rows(judged(profile="future"))
    assert (verdict != "accepted", rows["system"]) == (True, "not run")


@pytest.mark.parametrize(
    ("hosts", "verdict"),
    [
        (None, "failed"),
        ("n*", "failed"),
        ("n2", "failed"),
        ("n1, n2", "accepted"),
        ("n[1-2]", "accepted"),
        ("n[10-11]", "failed"),
    ],
)
def test_a_signature_overrides_a_failure_only_if_it_names_the_host(hosts, verdict):
    signed = [{"step": BY_HAND, "by": "the buyer"}, {"step": "boot", "hosts": hosts, "by": "the buyer"}]
    assert judged("iommu_translated", signed=signed)["verdict"] == verdict


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"step": "boss", "by": "x"}, "Did you mean 'bios'"),
        ({"step": "bios"}, "no by"),
        ({"steps": "bios"}, "unknown key"),
    ],
)
def test_a_bad_signature_is_refused(entry, words):
    with pytest.raises(InputError, match=words):
        signoff.signatures([entry])


@pytest.mark.parametrize("model", GUIDES)
def test_the_short_profile_takes_under_an_hour(model):
    facts = ledger.node("a")["node"]["facts"]
    facts["gpus"] = [{**gpu, "model": model} for gpu in facts["gpus"]]
    assert 900 < sum(step["expected_s"] for step in plan.request(settings("short"), facts)["steps"]) < 3600


def test_a_hosts_text_is_escaped_and_its_logs_stay_in_their_folder():
    node = judged(rvs_gst={"verdict": "fail", "summary": "<script>x</script>\x1b[2J", "command": "<b>"})
    document = signoff.document({"<i>": node}, ["full"], "2027-01-01T00:00:00Z")
    assert not any(raw in output.page(document) for raw in ("<script", "<b>", "<i>", "\x1b"))
    assert "\x1b" not in output.text(document, "accept.html")
    assert [output.file_name(name) for name in ("..", "../x")] == ["_..", "..%2Fx"]


def test_a_stored_failure_that_is_read_again_counts_once_and_stays_cleared(tmp_path):
    gate = ledger.Gate(tmp_path)

    facts = ledger.node("a")["node"]["facts"]
    test = next(each for each in plan.request(settings(), facts)["steps"] if each["kind"] == "vendor")
    stored = {test["id"]: of_test(test, {"verdict": "fail", "findings": [{**RAS, "check": "accept.rvs"}]}, facts, 0.5)}
    assert not gate.run(n1={**ledger.loaded(ledger.node("a")), **stored})["hosts"]["n1"]["fit"]
    gate.amend("n1", "clear")
    assert gate.run(n1={**ledger.loaded(ledger.node("a", boot=2)), **stored})["hosts"]["n1"]["fit"]
    assert [bool(fault["closed"]) for fault in gate.machine("n1")["faults"]] == [True]


def test_an_unfit_node_is_accepted_with_a_waiver_but_not_with_a_signature():
    entries = [{"step": [*BY_HAND, "links", "other"], "hosts": "n1", "by": "the buyer"}]
    node = judged("link_x8", signed=entries)
    assert node["verdict"] == "failed"
    document = signoff.document({"n1": node}, ["full"], "2027-01-01T00:00:00Z")
    assert all("no signature changes" in each for each in (output.text(document, ""), output.page(document)))
    waiver = {"check": "pcie.link", "reason": "A new riser is agreed", "until": "2999-01-01"}
    assert judged("link_x8", signed=entries, variables={"validate_waivers": [waiver]})["verdict"] == "accepted"


def test_a_failure_that_has_no_row_on_a_lone_node_is_on_the_page():
    broken = {**fail(ledger.LAST, "An RDMA write fails.", fix=REPLACE), "check": "rdma.gpu_direct"}
    entry = fleet.report([{**ledger.node("a", profile="mi300x"), "rdma": {"findings": [broken]}}])["hosts"]["n1"]
    node = judged(node={"host": entry}, rdma={"verdict": "fail", "findings": [broken]})
    assert verdict_and_open_rows(node)[1]["other"] == "fail"
    assert "An RDMA write fails." in output.page(signoff.document({"n1": node}, ["full"], ""))


@pytest.mark.parametrize(
    ("given", "not_run"),
    [
        ({"variables": {"validate_skip": "xgmi.links"}}, ["links"]),
        ({"variables": {"validate_skip": "rdma.ports"}}, ["other"]),
        ({"standard": {"parts": [ledger.LAST]}, "burn_in_2": {"parts": []}}, ["standard", "burn_in"]),
    ],
)
def test_a_skipped_check_or_a_test_of_only_some_gpus_counts_as_not_run(given, not_run):
    assert verdict_and_open_rows(judged(**given)) == ("incomplete", dict.fromkeys(not_run, "not run"))


@pytest.mark.parametrize(("absent", "status"), [([], "pass"), (["n3", "n4"], "not run")])
def test_a_test_between_some_of_the_nodes_does_not_pass_for_all(absent, status):
    entry = fleet.report([ledger.node("a", profile="mi300x")])["hosts"]["n1"]
    across = {"verdict": "pass", "findings": [{**ok(None, "Fine."), "check": "fabric.node"}], "logs": []}
    across.update(started=0, ended=1, parts=[gpu["bdf"] for gpu in entry["facts"]["gpus"]])
    found = rows.of(rows.Node(entry, {"fabric": across}, [], "", True, absent), "")
    assert next(row["status"] for row in found if row["id"] == "pairs") == status


def test_the_short_profile_is_accepted_and_its_first_page_counts_signed_and_left_out_steps():
    node = judged(profile="mi355x", signed=["bios", "firmware", "workload", "rccl"], node={"is_short": True}, rccl=None)
    document = signoff.document({"n1": node}, ["short"], "2027-01-01T00:00:00Z")
    first_page = output.page(document).partition('class="sheet"')[0]
    assert node["verdict"] == "accepted"
    assert "1 signed without being run:</strong> rccl-tests on one node" in first_page
    assert re.search(r"\d+ left out by the short profile", first_page)
    assert "Signed, and never run: rccl" in output.text(document, "")


@pytest.mark.parametrize(
    ("faults", "host", "ticketed"),
    [
        (["iommu_translated"], {}, False),
        (["blacklisted"], {}, False),
        (["link_x8"], {}, True),
        ([], {"memory_bytes": 1 << 40}, True),
    ],
)
def test_a_hardware_fault_gets_a_ticket_and_a_setup_fault_does_not(tmp_path, faults, host, ticketed):
    gate = ledger.Gate(tmp_path)
    hosts = gate.run(n1=ledger.node("a", "rocm_7", *faults, profile="mi300x", **host))["hosts"]
    nodes = {"n1": judged(*faults, host=host)}
    tickets.write(nodes, hosts, {"n1": gate.settings()}, tmp_path, gate.now)
    assert (nodes["n1"]["verdict"], bool(nodes["n1"]["ticket"])) == ("failed", ticketed)
    assert not any("None" in path.read_text() for path in tmp_path.glob("ticket-*"))
