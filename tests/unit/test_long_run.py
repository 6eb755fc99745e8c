"""The detached runner's decisions, and what counts against a step. tests/integration/test_accept.py detaches it."""

import base64
import errno
import gzip

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import files
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import REPLACE, fail, ok
from ansible_collections.gpuops.rocm.plugins.module_utils._runner import control, detached, report, runner
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.folder import Folder
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows import detached as client

from tests.sim import write_node
from tests.support import ledger
from tests.support.nodes import check


def step(name, after=None, **arguments):
    return {
        "id": name,
        "title": name,
        "kind": "kernels",
        "arguments": arguments,
        "expected_s": 600,
        "most_s": 900,
        "after": after,
    }


class Node:
    """``verdicts`` maps a step to its verdict, or to an exception that it raises."""

    def __init__(self, path, monkeypatch):
        self.folder, self.verdicts, self.work, self.boot = Folder(path), {}, None, 1
        self.facts = ledger.node("a")["node"]["facts"]
        monkeypatch.setattr(runner.Node, "_measure", self._take)
        monkeypatch.setattr(runner.Node, "_read", lambda _node: {"facts": self.facts, "findings": []})
        monkeypatch.setattr(detached, "gather", lambda: self.facts)
        monkeypatch.setattr(detached.busy, "wait", lambda _seconds: self.work)

    def _take(self, taken, _facts, _logs):
        self.taken.append(taken["id"])
        verdict = self.verdicts.get(taken["id"], "pass")
        if isinstance(verdict, BaseException):
            raise verdict
        return {"verdict": verdict, "findings": []}

    def run(self, *plan, rebooted=False):
        self.taken, self.boot = [], self.boot + rebooted
        self.folder.put("plan", {"steps": plan, "needs_idle": True})
        try:
            detached.run(self.folder, f"boot {self.boot}")
        except SystemExit:
            assert self.folder.status()["state"] == "lost"
        return self.taken


@pytest.fixture
def node(tmp_path, monkeypatch):
    return Node(tmp_path, monkeypatch)


def test_a_run_resumes_after_the_last_finished_step(node):
    plan = [step("a"), step("b"), step("c")]
    node.verdicts = {"a": "fail", "b": SystemExit()}
    assert node.run(*plan) == ["a", "b"]
    said = client.describe({"run": node.folder.status()})
    assert said.endswith("1 of 3 steps have ended, and about 20 min are left.")
    node.verdicts = {}
    assert (node.run(*plan), node.run(*plan)) == (["b", "c"], [])


def test_a_step_runs_again_if_it_could_not_run_or_has_changed(node):
    node.verdicts = {"a": "unknown", "b": ValueError("a surprise")}
    assert node.run(step("a"), step("b"), step("c"), step("d")) == ["a", "b", "c", "d"]
    assert node.run(step("a"), step("b"), step("c", size=2), step("d")) == ["a", "b", "c"]


def test_the_rest_of_a_burn_in_is_skipped_after_a_part_fails(node):
    node.verdicts = {"a": "fail"}
    assert node.run(step("a"), step("b", after="a"), step("c", after="b"), step("d")) == ["a", "d"]


def test_a_busy_node_is_not_loaded(node):
    node.work = "The Slurm job 7 is running."
    assert node.run(step("a")) == []
    assert client.describe({"run": node.folder.status()}).startswith("Paused. The Slurm job 7")


@pytest.mark.parametrize(("crashes", "verdict"), [(1, "pass"), (2, "fail")])
def test_a_step_that_takes_the_node_down_twice_fails_and_is_not_tried_again(node, crashes, verdict):
    node.verdicts = {"a": SystemExit()}
    for crash in range(crashes):
        node.run(step("a"), rebooted=bool(crash))
    node.verdicts = {}
    assert node.run(step("a"), step("b"), rebooted=True) == ["a", "b"][crashes - 1 :]
    result = node.folder.result(step("a"))
    assert (result["verdict"], result.get("reboots", 1)) == (verdict, 1)


def test_a_run_under_way_is_neither_started_again_nor_wiped(tmp_path):
    folder = Folder(tmp_path)
    with folder.lock():
        assert (folder.is_running(), control.start(folder, {})) == (True, False)
        with pytest.raises(InputError, match="End it first"):
            control.start(folder, {}, "all")
    assert not folder.is_running()


@pytest.mark.parametrize(
    ("before", "after", "events"),
    [
        ([], ["ras_uncorrectable"], ["gpu.ras"]),
        ([], ["aer_corrected"], ["pcie.errors"]),
        (["log_timeout_old"], ["log_timeout_old", "log_dead_drive"], ["kernel.log"]),
        (["ras_uncorrectable", "aer_corrected", "log_timeout"],) * 2 + ([],),
    ],
)
def test_only_new_events_count_against_a_step(tmp_path, monkeypatch, before, after, events):
    trees = [write_node(tmp_path / "before", faults=before), write_node(tmp_path / "after", faults=after)]
    monkeypatch.setattr(runner, "inspect", lambda arguments, daemon: check(**{**arguments, "root": trees.pop(0)}))
    monkeypatch.setattr(runner.Node, "_measure", lambda *_arguments: {"findings": []})
    assert [event["check"] for event in runner.run({"steps": [step("a")]})["a"]["events"]] == events


def test_results_of_parts_are_merged_and_a_reboot_between_them_hides_nothing():
    passed, ras = (
        {**ok("g", "Exact."), "check": "compute.exact"},
        {**fail("g", "Errors.", fix=REPLACE), "check": "gpu.ras"},
    )
    request = {"steps": [step("a"), step("b")]}
    part = {"kind": "kernels", "arguments": {}, "findings": [passed]}
    found = {"a": {**part, "events": [ras]}, "b": {**part, "reboots": 1}}
    results, why_not = client.collected(request, {"tests": found})
    assert [(each["check"], each["status"]) for each in report.merged(results)] == [
        ("gpu.ras", "fail"),
        ("compute.exact", "warn"),
        ("compute.exact", "pass"),
    ]
    assert why_not == ""


def test_steps_run_again_after_a_gpu_is_replaced_or_on_request(node, monkeypatch):
    monkeypatch.setattr(control, "gather", lambda _root: node.facts)
    monkeypatch.setattr(control, "detach", lambda _work: None)

    def start(repeat="none"):
        control.start(node.folder, {"steps": plan, "keep_s": None}, repeat)
        return node.run(*plan)

    plan = [step("a"), step("b")]
    assert (start(), start()) == (["a", "b"], [])
    node.facts["gpus"][-1]["serial"] = "a new one"
    assert (start(), start()) == (["a", "b"], [])
    node.folder.keep(plan[1], {**node.folder.result(plan[1]), "findings": [fail(None, "Wrong.", fix=REPLACE)]})
    assert (start(), start("failed"), start("all")) == ([], ["b"], ["a", "b"])


@pytest.mark.parametrize(("name", "again"), [("state", []), ("results/b", ["b"])])
def test_a_damaged_file_is_reported_and_loses_only_its_own_content(node, name, again):
    node.run(step("a"), step("b"))
    (node.folder.path / f"{name}.json").write_text("")
    assert node.run(step("a"), step("b")) == again
    assert f"{name}.json is damaged: it is empty" in node.folder.damaged[name]
    assert node.folder.status()["state"] == "done"


def test_a_full_disk_pauses_the_run_and_records_no_result(node, monkeypatch):
    def full(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill(_node, *_arguments):
        monkeypatch.setattr(files, "_temporary", full)
        return {"verdict": "fail", "findings": []}  # as a tool does whose log is cut off

    monkeypatch.setattr(runner.Node, "_measure", fill)
    with pytest.raises(OSError, match="No space"):
        node.run(step("a"))
    said = client.describe({"run": node.folder.status()})
    assert said.startswith(f"Paused. {node.folder.path} cannot be written: No space left on device. Make room")
    assert node.folder.result(step("a")) == {}


def test_a_huge_log_comes_back_with_its_start_and_its_end(tmp_path):
    (tmp_path / "log").write_text("start" + "x" * 1000 + "end")
    text = gzip.decompress(base64.b64decode(control._packed(tmp_path / "log", 100))).decode()
    assert (text[:5], text[-3:], "908 bytes are left out" in text) == ("start", "end", True)
