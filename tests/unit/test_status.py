"""status: the ledger as text, JSON and a page."""

import gzip
import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import day_file
from ansible_collections.gpuops.rocm.plugins.plugin_utils._status import output, page, since, trends, view

from tests.support.ledger import DAY, LAST, START, Gate, loaded, node, week

HOSTS = dict.fromkeys(["n1", "n2", "n3", "n4", "n5"], "cluster")


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return week(tmp_path_factory.mktemp("ledger"))


def test_status_says_what_is_unfit_since_when_which_nodes_keep_failing_and_what_changed(gate):
    text = " ".join(output.text(view.build(gate.folder, HOSTS, START + 3 * DAY, gate.now)).split())
    assert text.startswith("2 of 4 nodes were fit when last seen (2027-01-08 00:00 UTC) Simulated")
    assert "Never validated from this inventory: n5" in text
    assert "no record: n5: ansible-playbook playbooks/validate.yml -i INVENTORY -l n5" in text
    assert "n2 2027-01-06 00:00 pcie.link: 0000:f5:00.0 runs at x8" in text
    assert "Last fault n3 2 2 0 0000:f5:00.0 has 2 uncorrectable errors" in text
    assert f"n1 {LAST} (a-f5-37) BF16 products went from 1500 to 1380 TFLOP/s (-8%)" in text
    assert "2027-01-05 00:00 n[1-4] The kernel went from 6.8.0-60 to 6.8.0-62." in text
    assert "first time" not in text, "Changes from before status_since must be left out."


def node_status(gate, name):
    return " ".join(output.text(view.build(gate.folder, {name: "cluster"}, gate.now + 1, gate.now)).split())


def test_the_status_of_one_node_gives_the_cause_its_start_the_evidence_and_the_next_command(gate):
    text = node_status(gate, "n2")
    assert text.startswith("n2 has been unfit since 2027-01-06 00:00 UTC (2 days ago)")
    assert "Why pcie.link: 0000:f5:00.0 runs at x8" in text
    assert "from 2027-01-06 00:00 to 2027-01-08 00:00 UTC. Observed: 8. GPU serial: b-f5-37. Fix Reseat" in text
    assert text.endswith("validate.yml -i INVENTORY -l n2 -e rocm_level=quick")
    assert ("repair.yml" in text, "repair.yml -i INVENTORY -l n3" in node_status(gate, "n3")) == (False, True)
    fit = node_status(gate, "n4")
    assert fit.startswith("n4 was fit when last seen") and "ansible-playbook" not in fit


def test_a_finding_that_is_no_fault_has_its_fix_and_a_command_too(tmp_path):
    gate = Gate(tmp_path)
    lost = {"node": {"unreachable": True, "msg": "No route"}}
    gate.run(n1=node("a", "driver_inbox"), n2=lost, n3=node("c"), n4=node("d"))
    drifted, unreached = node_status(gate, "n1"), node_status(gate, "n2")
    assert "Fix Check its power" in unreached and unreached.endswith("validate.yml -i INVENTORY -l n2")
    assert "Note fleet.drift: " in drifted and "site.yml -i INVENTORY -l n1 -t amdgpu_driver" in drifted


def test_the_page_has_a_legend_only_beside_a_plot(tmp_path):
    gate = Gate(tmp_path)
    drawn = []
    for stages in (node("a"), loaded(node("a")), loaded(node("a"))):
        gate.run(after=DAY, n1=stages)
        shown = page.render(view.build(gate.folder, {}, 0, gate.now))
        drawn.append(('class="plot"' in shown, 'class="key' in shown))
    assert drawn == [(False, False), (False, False), (True, True)]


def test_a_day_file_can_be_read_for_one_machine_or_whole_as_gzipped_json(tmp_path):
    figures = {f"m{number:03}": ["a\nb", [number, 0.5]] for number in range(0, 100, 2)}
    path, day = tmp_path / "day", {"date": "2027-01-01", "changes": {"m004": [[1, "state", "Fit."]]}}
    path.write_bytes(day_file.pack({**day, "figures": figures}))
    assert json.loads(gzip.decompress(path.read_bytes()))["figures"] == figures
    for key in ("a", *(f"m{number:03}" for number in range(100)), "z"):
        some = day_file.read_some(path, [key])
        assert (some["figures"].get(key), some["changes"]) == (figures.get(key), day["changes"])
        assert len(some["figures"]) <= day_file.MACHINES_IN_A_PART
    path.write_bytes(path.read_bytes()[:-30])
    assert day_file.read_some(path, ["m098"]) is None
    path.write_bytes(day_file.pack({**day, "figures": {}}))
    assert day_file.read_some(path, ["m004"]) == {**day, "figures": {}}


def test_status_shows_only_the_inventorys_hosts_or_all_if_there_is_none(gate):
    def names(hosts):
        status = view.build(gate.folder, hosts, 0, gate.now)
        return [node["name"] for node in status["nodes"]], {change["host"] for change in status["changes"]}

    assert names({"n1": "cluster"}) == (["n1"], {"n1"})
    assert names({"n1": "other"}) == ([], set())
    assert names({})[0] == ["n2", "n3", "n1", "n4"]


def test_the_files_have_each_gpus_trend(gate, tmp_path):
    output.write(view.build(gate.folder, HOSTS, 0, gate.now), str(tmp_path))
    (own,) = (node for node in json.loads((tmp_path / "status.json").read_text())["nodes"] if node["name"] == "n1")
    speeds = {
        trend["gpu"]: list(trend["points"].values()) for trend in own["trends"] if trend["figure"] == "bf16_tflops"
    }
    assert (len(speeds), speeds[LAST]) == (8, list(range(1500, 1379, -20)))
    assert (tmp_path / "status.html").read_text().count('class="curve') == 4 * 8 * 2


def test_a_damaged_day_is_named_and_the_rest_is_shown(tmp_path):
    gate = week(tmp_path)
    min(tmp_path.glob("ledger/days/*")).write_bytes(b"x")
    status = view.build(gate.folder, HOSTS, 0, gate.now)
    assert "is damaged" in output.text(status)
    assert {len(trend["points"]) for node in status["nodes"] for trend in node["trends"]} == {6}


def test_an_empty_ledger_is_reported_as_having_no_record(tmp_path):
    _folder, text = output.write(view.build(str(tmp_path), HOSTS, 0, START), str(tmp_path))
    assert text.startswith("The ledger has no record of these nodes yet")


@pytest.mark.parametrize(
    ("given", "ago"),
    [
        ("7d", 7 * DAY),
        (" 12 Hours", DAY / 2),
        ("2026-12-31", DAY),
        ("2026-12-31 12:00 UTC", DAY / 2),
        ("2026-12-31T00:00:00Z", DAY),
    ],
)
def test_since_is_read_as_people_type_it(given, ago):
    assert since.read(given, START) == START - ago


def test_since_may_be_a_reports_folder_and_other_text_is_refused(tmp_path):
    (tmp_path / "report.json").write_text('{"format": 1, "started": "2027-01-01T00:00:00Z", "duration_s": 30}')
    assert since.read(str(tmp_path), 0) == START + 30
    with pytest.raises(InputError, match="status_since is 'last week'"):
        since.read("last week", START)


def test_a_long_trend_is_thinned_to_its_worst_days_whatever_levels_ran(tmp_path, monkeypatch):
    monkeypatch.setattr(trends, "MOST_POINTS", 2)
    gate = Gate(tmp_path)
    for tflops in (1500, 1400, None, 1490, None, 1495):
        gate.run(after=DAY, n1=loaded(node("a"), tflops=tflops) if tflops else node("a", "ras_corrected"))
    (own,) = view.build(gate.folder, {}, 0, gate.now)["nodes"]
    found = {each["figure"]: each for each in own["trends"] if each["gpu"] == LAST}
    assert (found["bf16_tflops"]["points"], found["bf16_tflops"]["last"]) == (
        {"2027-01-04": 1400, "2027-01-07": 1490},
        1495,
    )
    assert list(found["corrected_errors"]["points"].values()) == [400, 400]
