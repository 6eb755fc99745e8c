"""The node's own check, a user's job and the gate share one ledger, on one simulated node."""

import gzip
import json
import os
import time
from pathlib import Path
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import health, record
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm.standalone import examine, settings, site
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows import notify
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import disk, standing
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import folder as folders
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import intake

from tests.sim import write_node
from tests.support.ledger import LAST, Gate, loaded, node
from tests.support.nodes import check

FLAPS = "sys/class/infiniband/mlx5_0/ports/1/counters/link_downed"
WIDTH = f"sys/bus/pci/devices/{LAST}/current_link_width"


class Cluster(Gate):
    """A gate that uses the real clock, because the node's own check does."""

    def __init__(self, top):
        super().__init__(top / "ledger")
        self.root = write_node(top / "node")
        intake.prepare(self.folder)

    def gate(self, is_loaded=False, wrong=False, **options):
        intake.catch_up(self.folder, time.time())
        self.now = time.time()
        self.moment = max(self.moment * is_loaded, time.monotonic() - 1)  # a run adds 1, and its tests a little
        stages = {"node": check(self.root)}
        return self.run(after=0, n1=loaded(stages, wrong) if is_loaded else stages, **options)["hosts"]["n1"]

    def own_check(self, **given):
        own = {"host": "n1", "inventory": "cluster", "validate_history_dir": self.folder, "rocm_root": str(self.root)}
        given = {**settings.DEFAULTS, "validate_skip": ["host.disk"], **own, **given}
        seen = site.Site(given)
        host = examine.examine(given, True, site=seen)["hosts"]["n1"]
        seen.hand_in()
        return host

    def state(self):
        intake.catch_up(self.folder, time.time())
        return standing.state(self.machine("n1"), time.time())

    def inbox(self, name=record.INBOX):
        return sorted(Path(self.folder, name).iterdir())


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(examine, "HISTORY", tmp_path / "history")
    monkeypatch.setattr(site, "HANDED_IN", tmp_path / "handed-in")
    return Cluster(tmp_path)


def test_the_nodes_check_opens_and_closes_a_fault_and_reports_only_changes(cluster):
    (cluster.root / WIDTH).write_text("8\n")
    assert [cluster.own_check()["fit"] for _each in range(3)] == [False] * 3
    assert (len(cluster.inbox()), cluster.state(), cluster.inbox()) == (1, "unfit", [])
    (cluster.root / WIDTH).write_text("16\n")
    assert (cluster.own_check()["fit"], cluster.state()) == (True, "fit")


def test_a_fault_that_came_and_went_between_two_controller_runs_is_recorded(cluster):
    for width in ("8", "16"):
        (cluster.root / WIDTH).write_text(width)
        cluster.own_check()
    assert (cluster.state(), [each["state"] for each in cluster.machine("n1")["untold"]]) == ("fit", ["unfit", "fit"])


def test_the_nodes_check_stays_unfit_after_a_failed_test_until_the_gate_closes_it(cluster):
    cluster.gate(is_loaded=True, wrong=True)
    own = cluster.own_check()
    assert (list(health.of(own)["faults"]), cluster.state()) == (["compute.exact", "host.history"], "unfit")
    assert own["proven"] is None
    cluster.gate(is_loaded=True)
    own = cluster.own_check()
    assert (own["fit"], health.of(own)["settled"], bool(own["proven"])) == (True, ["compute.exact"], True)
    assert "repair" not in health.of(own)["cleared"]


def test_the_node_does_not_close_what_only_the_ledger_can_see(cluster):
    cluster.gate()
    (cluster.root / "sys/class/infiniband/mlx5_3").rename(cluster.root / "away")
    assert not cluster.gate()["fit"]
    assert (cluster.own_check()["fit"], cluster.state()) == (False, "unfit")


def test_an_event_that_a_person_has_cleared_fails_the_node_again_only_when_it_recurs(cluster):
    cluster.own_check()
    (cluster.root / FLAPS).write_text("9\n")
    assert (cluster.own_check()["fit"], cluster.state()) == (False, "unfit")
    cluster.amend("n1", "clear")
    assert (cluster.own_check()["fit"], cluster.state()) == (True, "fit")
    (cluster.root / FLAPS).write_text("19\n")
    assert (cluster.own_check()["fit"], cluster.state()) == (False, "unfit")


def test_the_nodes_check_honours_a_waiver_given_only_to_the_gate(cluster):
    (cluster.root / WIDTH).write_text("8\n")
    waiver = {"check": "pcie.link", "reason": "A riser is on order.", "until": "2999-01-01"}
    assert cluster.gate(variables={"validate_waivers": [waiver]})["fit"]
    assert (cluster.own_check()["fit"], cluster.state()) == (True, "fit")


def test_the_nodes_check_does_not_clear_a_login_failure_that_the_gate_saw(cluster):
    cluster.gate()
    cluster.run(after=0, n1={"node": {"unreachable": True, "msg": "Permission denied"}})
    cluster.own_check()
    assert cluster.state() == "unfit"


def test_an_unreadable_ledger_is_unknown_and_does_not_clear_host_history(cluster):
    own = cluster.own_check(validate_history_dir="/nowhere")
    assert ("host.history", "unknown") in {(each["check"], each["status"]) for each in own["findings"]}
    assert own["fit"] and "host.history" not in health.of(own)["cleared"]


def test_with_no_controller_the_inbox_stays_small_and_keeps_the_faults(cluster):
    own = record.Record(cluster.folder, "n1", "cluster")
    for kind in ["fail", *["proof"] * 30]:
        own.hand_in(kind, {"lasting": []})
    assert (len(cluster.inbox()), ".fail." in cluster.inbox()[0].name) == (record.MOST_REPORTS, True)


@pytest.mark.parametrize("box", [record.INBOX, record.FROM_JOBS])
def test_malformed_files_in_an_inbox_are_discarded(cluster, box):
    place = Path(cluster.folder, box)
    for number, text in enumerate(["[]", '{"format": 1}', '{"format": 9}', '{"format": 1, "faults": 7}']):
        (place / f"{number}.json.gz").write_bytes(gzip.compress(text.encode()))
    (place / "plain.json.gz").write_text("x")
    os.mkfifo(place / "pipe.json.gz")
    assert (cluster.gate()["fit"], cluster.inbox(box)) == (True, [])


def test_the_node_untested_for_longest_is_first_in_the_queue(cluster, monkeypatch):
    monkeypatch.setattr(record, "OTHERS_S", 0)
    nodes = {since: record.Record(cluster.folder, f"n{since}", "cluster") for since in (300, 100, 200)}
    assert [each.queue(since, 60) for since, each in nodes.items()] == [(0, 1), (0, 2), (1, 3)]
    assert [each.queue(since, 60) for since, each in nodes.items()] == [(2, 3), (0, 3), (1, 3)]
    nodes[100].leave_queue(100)
    os.utime(cluster.inbox(record.WAITING)[0], (0, 0))  # its node has died
    assert nodes[300].queue(300, 60) == (0, 1)


def as_a_user(cluster, **options):
    with mock.patch.object(disk, "may_write", lambda _folder: False):
        return cluster.gate(**options)


def test_a_users_run_closes_no_fault(cluster):
    cluster.gate(is_loaded=True, wrong=True)
    assert not as_a_user(cluster, is_loaded=True)["fit"]
    assert cluster.gate(is_loaded=True)["fit"]


def test_a_users_failed_test_opens_a_fault_without_an_action_and_the_sites_test_closes_it(cluster):
    cluster.gate()
    as_a_user(cluster, is_loaded=True, wrong=True)
    assert cluster.state() == "unfit"
    (fault,) = cluster.machine("n1")["faults"]
    assert (fault["parts"], fault["finding"]["action"], fault["hardware"]) == ([LAST], "none", False)
    assert cluster.gate(is_loaded=True)["fit"]


def test_a_users_run_leaves_reporting_a_narrow_link_to_the_nodes_check(cluster):
    cluster.gate()
    (cluster.root / WIDTH).write_text("8\n")
    assert (as_a_user(cluster)["fit"], cluster.inbox(record.FROM_JOBS)) == (False, [])


def test_the_ledger_folder_defaults_to_the_one_in_the_node_checks_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "PATH", str(tmp_path / "node-check.json"))
    own = folders.place(None)
    Path(settings.PATH).write_text(settings.dump({"validate_history_dir": "/shared/ledger"}))
    assert (own != "/shared/ledger", folders.place(None), folders.place("/x")) == (True, "/shared/ledger", "/x")


def test_each_change_of_verdict_is_notified_once_even_after_the_command_has_failed(tmp_path):
    gate, log = Gate(tmp_path), tmp_path / "told"

    def tell(command=f"(cat; echo) >> {log}"):
        return notify.send(gate.folder, command, {"n1": "cluster", "n2": "cluster"}, gate.now)

    gate.run(n1=node("a"), n2=node("b", "gpu_busy"))
    gate.run(inventory="another", n1=node("c", "link_x8"))
    assert (tell(), log.exists()) == (None, False)
    gate.run(n1=node("a", "link_x8"))
    assert tell("echo token=hunter2hunter2 >&2; exit 3") == 'validate_notify failed: token="[removed]"'
    for faults in (["link_x8"], ["link_x8"], []):
        gate.run(n1=node("a", *faults))
        tell()
    told = [json.loads(line) for line in log.read_text().splitlines()]
    assert [each["summary"] for each in told] == ["n1 is unfit", "n1 is fit again"]
    assert set(told[0]["changes"][0]) == {"host", "state", "at", "check", "summary"}


def test_a_notify_command_that_is_set_later_gets_only_what_still_holds(tmp_path):
    gate = Gate(tmp_path)
    gate.run(n1=node("a", "link_x8"), n2=node("b"), n3=node("c"))
    gate.run(n1=node("a"), n2=node("b", "link_x8"))
    notify.send(gate.folder, f"cat > {tmp_path}/told", {}, gate.now + 2 * 86400)
    assert json.loads((tmp_path / "told").read_text())["summary"] == "n2 is unfit"


def test_a_watch_does_not_close_the_fault_of_a_stray_process_that_still_runs(cluster, tmp_path):
    cluster.root = write_node(tmp_path / "busy", faults=["gpu_busy"])
    (cluster.root / "proc/7").mkdir()
    (cluster.root / "proc/7/comm").write_text("slurmd\n")
    assert (cluster.own_check()["fit"], cluster.state()) == (False, "unfit")
    read = check(cluster.root)
    read["findings"] = [
        {**each, "status": "pass"} if each["check"] == "gpu.idle" else each for each in read["findings"]
    ]
    cluster.moment = time.monotonic()
    assert not cluster.run(after=0, n1={"node": read})["hosts"]["n1"]["fit"]
