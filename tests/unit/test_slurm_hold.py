"""Taking a node from Slurm. tests/integration/test_slurm_site.py shows the same under real Slurm."""

import os
import subprocess
from types import SimpleNamespace

import pytest
from ansible import constants
from ansible_collections.gpuops.rocm.plugins.module_utils._base.process import Result
from ansible_collections.gpuops.rocm.plugins.module_utils._node.verdict import is_given_away
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler import hold, jobs, reason
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler.reason import Reason
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler.scontrol import Scontrol, SlurmError
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import drain
from ansible_collections.gpuops.rocm.plugins.modules import slurm_hold
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows import hold as flow
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.test_slurm_drain import OURS, SICK, WELL, node, nodes

US, THEM = "upgrade on here, pid 1, until 2027-01-01T00:00Z", "accept"
HELD = f"gpuops: held: by {US}"


class OneNode(Scontrol):
    """A Slurm of one node. As in scontrol(1), UNDRAIN leaves it down, and no update clears invalid_reg."""

    def __init__(self, state="idle", why=None, queue=""):
        self.node, self.queue = node("n1", state, why), queue

    def nodes(self, *_name):
        return {"n1": self.node}

    def command(self, name, *words):
        if name == "squeue":
            return self.queue
        states, why = set(self.node.states), self.node.reason
        if words[2] == "State=DRAIN":
            states, why = states | {"drain"}, words[3].removeprefix("Reason=")
        elif "invalid_reg" not in states:
            states = states - {"drain"} - ({"down"} if words[2] == "State=RESUME" else set()) or {"idle"}
            why = why if "down" in states else None
        self.node = self.node._replace(states=sorted(states), reason=why)
        return ""


@pytest.fixture(autouse=True)
def _no_waits(monkeypatch):
    for name in ("SETTLE_S", "GIVE_WAY_S", "ANSWER_S"):
        monkeypatch.setattr(hold, name, 0)


@pytest.mark.parametrize(
    ("state", "why", "queue", "waits", "expected", "then"),
    [
        ("idle", None, "", False, "idle", HELD),
        ("mixed", None, "7 1000 a\n", False, "given", None),
        ("mixed", None, "", False, "given", None),  # the job is hidden from us
        ("mixed", None, "7 1000 a\n", True, "busy", HELD),
        ("allocated", None, f"7 0 {jobs.IDLE_TEST}\n", False, "busy", HELD),  # the drain makes it give way
        ("allocated", None, f"7 1000 {jobs.IDLE_TEST}\n", False, "given", None),  # a user's, whatever its name
        ("idle+drain", "new fans", "", True, "idle", "new fans"),
        ("mixed+drain", "new fans", "7 1000 a\n", False, "busy", "new fans"),
        ("idle+drain", OURS, "", False, "idle", f"gpuops: pcie.link,held: x8; by {US}"),
        ("idle+drain", f"gpuops: held: by {THEM}", "", True, "other", f"gpuops: held: by {THEM}"),
    ],
)
def test_taking_and_giving_back_leaves_the_node_as_it_was(state, why, queue, waits, expected, then):
    slurm = OneNode(state, why, queue)
    assert (hold.take(slurm, "n1", US, waits)["state"], slurm.node.reason) == (expected, then)
    assert bool(hold.give_back(slurm, "n1", US)) == bool(why)
    assert (set(slurm.node.states), slurm.node.reason) == (set(state.split("+")), why)


def test_the_hold_of_a_run_that_has_ended_is_taken_over():
    slurm = OneNode("idle+drain", f"gpuops: held: by {THEM}")
    assert (hold.take(slurm, "n1", US, False, dead=THEM)["state"], slurm.node.reason) == ("idle", HELD)


@pytest.mark.parametrize(
    ("state", "why", "is_sound", "words"),
    [
        ("down+drain", HELD, True, None),  # Slurm did not expect the reboot
        ("idle+drain", HELD, False, "not proven fit"),
        ("idle+drain+invalid_reg", HELD, True, "invalid_reg"),
        ("idle+drain", "gres/gpu count reported lower than configured (7 < 8)", True, "7 < 8"),
    ],
)
def test_giving_back_says_why_a_node_stays_out_of_service(state, why, is_sound, words):
    slurm = OneNode(state, why)
    said = hold.give_back(slurm, "n1", US, is_sound)
    assert words in said if words else (said, slurm.node.states) == (None, ["idle"])


def test_a_holder_is_dead_once_its_process_has_ended_or_its_time_has_passed():
    with subprocess.Popen(["true"]) as ended:
        pass
    own = hold.holder("upgrade", os.getpid(), 0)
    assert [hold.is_dead(each) for each in (own, hold.holder("upgrade", ended.pid, 9999), THEM)] == [False, True, False]
    assert hold.is_dead(own, os.getpid())
    assert [hold.is_dead(US.replace("2027-01", year)) for year in ("2020-01", "2999-01")] == [True, False]


@given(st.lists(st.sampled_from(["pcie.link", "repair"]), unique=True), st.text(), st.sampled_from([None, US]))
def test_a_reason_reads_back_whatever_its_summary(checks, summary, holder):
    found = reason.of(node("n1", "idle+drain", str(Reason(checks, f"{summary}; by you", holder))))
    assert (found.checks, found.holder) == (checks, holder)


def test_drain_and_resume_keep_a_hold_and_a_hold_uses_none_of_the_share():
    held = nodes(node("n1", "idle+drain", HELD), node("n2", "idle+drain", HELD), count=4)
    (move,) = drain.plan(held, {"n1": SICK, "n2": WELL}, 0.25)
    assert move == ("drain", "n1", f"gpuops: pcie.link,held: It is bad.; by {US}")
    assert drain.plan(nodes(node("n1", "idle+drain", move.text)), {"n1": WELL}, 0.25) == [("resume", "n1", HELD)]
    assert drain.describe([move]) == ["Drained: n1. pcie.link: It is bad."]


def test_a_resume_that_has_no_effect_is_not_reported_as_done():
    slurm = OneNode("idle+drain+invalid_reg", OURS)
    (move,) = drain.act(slurm, slurm.nodes(), [drain.Move("resume", "n1", "")], 1)
    assert (move.kind, "invalid_reg" in move.text) == ("leave", True)


@pytest.mark.parametrize(
    ("why", "takes_over", "kind"),
    [("Kill task failed", True, "drain"), ("Kill task failed", False, "leave"), ("new fans", True, "leave")],
)
def test_only_slurms_own_drain_is_taken_over(why, takes_over, kind):
    (move,) = drain.plan(nodes(node("n1", "idle+drain", why)), {"n1": {**SICK, "takes_over": takes_over}}, 1)
    assert move.kind == kind


@pytest.fixture
def ask_and_take(tmp_path, monkeypatch):
    """Asks for the node and takes it, as the gate does. Returns whether the node was asked for."""
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))

    def run(slurm):
        def call(_module, asked, _seconds):
            return slurm_hold.answer({"scontrol": None, "dead": None, "wait": 0, **asked, "node": "n1"})

        monkeypatch.setattr(slurm_hold, "Scontrol", lambda _program: slurm)
        task = SimpleNamespace(host="n1", variable={}.get, call=call, is_delegated=False, warn=[].append)
        is_asked = flow.ask(task, "train", 0, 0, lasting=US)
        flow.take(task, waits=False)
        return is_asked

    return run


@pytest.mark.parametrize(
    ("state", "why", "queue", "then", "words"),
    [
        ("idle", None, "", "idle+drain", None),
        ("idle", None, "", "", None),  # Slurm did not answer when the facts were read
        ("idle+drain", "new fans", "", "idle+drain", None),
        ("allocated", None, f"7 0 {jobs.IDLE_TEST}\n", "idle+drain", None),
        ("mixed", None, "7 1000 a\n", "idle", "Slurm has given the node to the job 7."),
        ("mixed", None, "7 1000 a\n", "idle+drain", "Slurm has given the node to the job 7."),  # not our drain
        ("idle+drain", f"gpuops: held: by {THEM}", "", "idle", "The node is held by accept."),
        ("idle", None, "", "idle", "Someone else has put the node back in service."),
    ],
)
def test_a_node_that_looks_idle_fails_gpu_idle_unless_we_hold_it(ask_and_take, state, why, queue, then, words):
    ask_and_take(OneNode(state, why, queue))
    said = {"name": "n1" if then else None, "states": then.split("+") if then else [], "jobs": [], "holder": None}
    reading = {"facts": {"slurm": said}, "findings": []}
    flow.mark_untaken("n1", reading)
    found = [(each["check"], each["status"], each["blame"], each["summary"]) for each in reading["findings"]]
    assert found == ([("gpu.idle", "fail", "job", words)] if words else [])
    assert is_given_away(reading["facts"]) == bool(words)


def test_a_later_gate_asks_again_only_for_a_node_that_we_did_not_get(ask_and_take):
    asked = []
    for slurm in (OneNode("mixed", None, "7 1000 a\n"), OneNode(), OneNode()):
        flow.forget_untaken("n1")
        asked.append(ask_and_take(slurm))
    assert (asked, list(flow.names("train"))) == ([True, True, False], ["n1"])


@pytest.mark.parametrize(
    ("name", "said", "is_left_alone"),
    [
        ("n1", "Unable to contact slurm controller (connect failure)", True),
        (None, "Unable to contact slurm controller (connect failure)", False),  # also down when facts were read
        ("n1", "Socket timed out on send/recv operation", True),
        ("n1", "Invalid user id", False),
    ],
)
def test_a_node_is_left_alone_if_slurm_has_only_just_stopped_answering(ask_and_take, name, said, is_left_alone):
    class Failing(OneNode):
        def command(self, *_words):
            raise SlurmError(said, Result(1, "", said))

    flow.note_reading("n1", {"slurm": {"name": name, "states": ["idle"] if name else [], "jobs": []}})
    ask_and_take(Failing())
    assert flow.obstacle("n1") == (f"{said}." if is_left_alone else None)
