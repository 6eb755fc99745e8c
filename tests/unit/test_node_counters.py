"""Counters count from boot. Only growth, or a severe error in the first reading, says that a node is sick now."""

import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.counters import Counters

from tests.sim import write_node
from tests.support.nodes import check, complaints, named


def aged(history, hours):
    counters = {key: [value, since - hours * 3600, grown] for key, (value, since, grown) in history["counters"].items()}
    return {**history, "counters": counters}


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("ras_corrected", ("gpu.ras", "warn")),
        ("aer_corrected", ("pcie.errors", "warn")),
        ("pcie_replays", ("pcie.errors", "warn")),
        ("port_flapping", ("rdma.errors", "fail")),
        ("port_symbol_errors", ("rdma.errors", "warn")),
        *((f"carrier_flapping mi355x_{kind}", ("rdma.errors", "fail")) for kind in ("roce", "ionic", "bnxt")),
        ("crc_errors mi355x_bnxt", ("rdma.errors", "warn")),
        ("bnxt_unrecoverable mi355x_bnxt", ("rdma.errors", "warn")),
        ("ionic_retries_exceeded mi355x_ionic", ("rdma.errors", "warn")),
        ("mlx5_ack_timeouts mi355x_roce", ("rdma.errors", "warn")),
    ],
)
def test_a_counter_that_grew_is_reported_until_the_event_window_ends(tmp_path, fault, finding):
    fault, *profile = fault.split()
    before = check(write_node(tmp_path / "before", *profile))["history"]
    node = write_node(tmp_path / "after", *profile, faults=fault)
    grown = check(node, history=before)
    assert named(grown) == [finding]
    assert named(check(node, history=grown["history"])) == [finding], "running again must not clear it"
    assert named(check(node, history=aged(grown["history"], 25))) == []
    assert named(check(node, history={**before, "boot_id": "an earlier boot"})) == []


@pytest.mark.parametrize(
    ("fault", "check_id"),
    [("ras_uncorrectable", "gpu.ras"), ("aer_fatal", "pcie.errors"), ("memory_uncorrectable", "host.memory")],
)
def test_a_severe_error_fails_until_its_counter_is_unchanged_for_a_day(tmp_path, fault, check_id):
    node = write_node(tmp_path, faults=fault)
    history = check(node)["history"]
    assert named(check(node, history=aged(history, 23))) == [(check_id, "fail")]
    assert named(check(node, history=aged(history, 25))) == [(check_id, "warn")]


def test_a_counter_that_was_unreadable_has_not_grown(tmp_path):
    blind = check(write_node(tmp_path / "a", faults="ras_inaccessible"))["history"]
    assert named(check(write_node(tmp_path / "b", faults="ras_corrected"), history=blind)) == []


@pytest.mark.parametrize("step_hours", [48, -48])
def test_an_error_ages_by_uptime_whatever_the_clock_does(tmp_path, step_hours):
    node = write_node(tmp_path, faults="ras_uncorrectable")
    history = check(node)["history"]
    stepped = {**aged(history, step_hours), "booted_at": history["booted_at"] - step_hours * 3600}
    assert named(check(node, history=stepped)) == [("gpu.ras", "fail")]
    assert named(check(node, history=aged(stepped, 25))) == [("gpu.ras", "warn")]


def test_a_ports_first_reading_says_that_it_is_the_first(tmp_path):
    def said(result):
        return [finding["summary"] for finding in result["findings"] if finding["check"] == "rdma.errors"][-1]

    node = write_node(tmp_path, faults="port_flapping")
    first = check(node)
    assert "first reading" in said(first)
    assert "first reading" not in said(check(node, history=first["history"]))


def of_boot(boot_id):
    return {"format": 1, "boot_id": boot_id, "counters": {"x": [1, 2.0, 0]}}


@pytest.mark.parametrize("name", ["node01", "../odd/name", ".."])
def test_hosts_with_one_name_in_two_clusters_keep_separate_counters(tmp_path, name):
    one, other, third = (Counters(str(tmp_path / "h"), name, source) for source in ("one", "other", "third"))
    one.save(of_boot("a"))
    other.save(of_boot("b"))
    assert (one.best_guess(), other.best_guess(), third.of_boot("a")) == (of_boot("a"), of_boot("b"), of_boot("a"))
    one.save(of_boot("c"))
    assert (one.of_boot("a"), len(list(tmp_path.glob("h/hosts/*/*.json")))) == ({}, 2)


def test_counters_saved_by_the_first_release_are_still_read(tmp_path):
    (tmp_path / "node01.json").write_text(json.dumps(of_boot("a")))
    assert Counters(str(tmp_path / "new"), "node01", "cluster", former=str(tmp_path)).best_guess() == of_boot("a")


@pytest.mark.parametrize("text", ['{"format": 1, "counters": {"x": 5}}', '{"format": 2}'])
def test_counters_that_cannot_be_read_count_as_none_and_are_not_overwritten(tmp_path, text):
    history = Counters(str(tmp_path), "node01", "cluster")
    history.save(of_boot("a"))
    (stored,) = tmp_path.glob("hosts/*/*.json")
    stored.write_text(text)
    assert history.best_guess() == {}
    with pytest.raises(InputError, match=r"damaged|newer"):
        history.save(of_boot("a"))
    assert stored.read_text() == text


def test_recent_throttling_warns_even_if_its_share_since_boot_is_small(tmp_path):
    before = check(write_node(tmp_path / "before"))["history"]
    node = write_node(tmp_path / "after", faults="throttled_for_a_minute")
    assert named(check(node)) == []
    (finding,) = complaints(check(node, history=before))
    assert "Since the last run, 0000:f5:00.0 was throttled for 60% of the time by the board's" in finding["summary"]
