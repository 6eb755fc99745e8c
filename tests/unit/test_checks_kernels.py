"""The checks on the GPU kernels' results. tests/integration/test_gpu_verify.py shows the same on real runs."""

import itertools

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels import request, sensors, verify
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.checks.suite import suite
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program import choice
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.record import Record
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import health
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import stored

KEYS = [f"0000:{bus}5:00.0" for bus in "01678abf"]
A, B, C = KEYS[:3]
GIB = 1 << 30
TORCH_CHECKS = set(suite.ids) - {"compute.sweep"}
HOLDER = {"pid": 4242, "name": "vllm", "user": "ada"}
VALUES = {
    "first_use": {"free_bytes": 190 * GIB},
    "exact": {"types": ["bfloat16", "float16", "float32", "float8_e4m3fnuz"], "wrong": [], "untested": {}},
    "dense": {"digest": "same", "far_rows": 0},
    "speed": {"bf16_tflops": 650},
    "copy": {"copy_gb_s": 4000},
    "pattern": {"room_bytes": 190 * GIB, "tested_bytes": 176 * GIB, "wrong_words": 0, "wrong": []},
    "host": {"host_to_gpu_gb_s": 55, "gpu_to_host_gb_s": 54, "wrong_words": 0},
}


def healthy(keys=KEYS, device_id="0x74a1", env=None, holders=(), **arguments):
    """The record of a healthy MI300X node, with the figures that AMD calls healthy."""
    gpus = [{"bdf": key, "device_id": device_id, "xgmi_hive": "1", "partitions": [{}]} for key in keys]
    gpus[0]["holders"] = holders
    asked = request.parse({"backend": "torch", **arguments}, suite.ids)
    plan = verify.make_plan(asked, gpus)
    devices = [
        {"ordinal": n, "key": key, "name": "MI300X", "arch": "gfx942", "total_bytes": 192 * GIB, "integrated": False}
        for n, key in enumerate(keys)
    ]
    idle = [key for key in keys if key not in plan["busy"]]
    events = [
        {"event": "torch", "version": "2.9.1", "hip": "7.2", "cuda": None},
        {"event": "survey", "value": {"devices": devices, "archs": ["gfx90a", "gfx942"]}},
    ]
    for step, key in itertools.product(filter(VALUES.get, plan["steps"]), idle):
        events.append(
            {"event": "step", "step": step, "key": key, "ordinal": keys.index(key), "value": {**VALUES[step]}}
        )
    if len(idle) > 1 and plan["steps"]:
        ranks = {key: {"value": {"busbw_gb_s": 310, "wrong_words": 0}} for key in idle}
        events.append({"event": "together", "keys": idle})
        events.append({"event": "all_reduce", "size_bytes": GIB, "variables": {}, "ranks": ranks})
        for source, target in itertools.permutations(idle, 2):
            value = {"gb_s": 48, "direct": True, "wrong_words": 0}
            events.append({"event": "peer", "source": source, "target": target, "value": value})
    if plan["steps"]:
        events.append(
            {"event": "sensors", "sample": None, "gpus": {key: {"throttled": {"power": 0.9}} for key in idle}}
        )
    return Record(asked, gpus, env or {}, plan, [*events, {"event": "done"}])


def change(record, step, key, **value):
    record.every("step", step=step, key=key)[0]["value"].update(value)
    return record


def burn(record, key, speeds, **last):
    for sample, speed in enumerate(speeds, 1):
        value = {"bf16_tflops": speed, "wrong": [], "far_rows": 0, "digest": "same"}
        event = {"event": "step", "step": "burn", "key": key, "ordinal": KEYS.index(key), "sample": sample}
        record.events += [{**event, "value": value}, {"event": "sensors", "sample": sample, "t_s": sample, "gpus": {}}]
    value.update(last)
    return record


def see_only(record, count):
    del record.survey["devices"][count:]
    record.events = [e for e in record.events if e.get("key") not in KEYS[count:] and "target" not in e]
    record.events = [e for e in record.events if e["event"] not in ("together", "all_reduce")]
    return record


def problems(record):
    return [(f["check"], f["status"], f["subject"]) for f in suite.run(record) if f["status"] != "pass"]


def test_a_sound_node_passes_every_check():
    result = verify.judge(healthy())
    assert result["verdict"] == "pass"
    assert {finding["check"] for finding in result["findings"]} == TORCH_CHECKS
    assert len(result["measurements"]["peers"]) == 56


def test_partitions_with_different_dense_products_warn_without_mentioning_a_burn_in():
    record = healthy([A])
    first = record.every("step", step="dense")[0]
    record.events.append({**first, "ordinal": 1, "value": {**first["value"], "digest": "other"}})
    [finding] = [each for each in suite.run(record) if each["status"] != "pass"]
    assert (finding["status"], finding["summary"]) == ("warn", "Its partitions give different dense products.")


def test_one_gpu_has_no_links_to_judge():
    checks = {finding["check"] for finding in suite.run(healthy([A]))}
    assert TORCH_CHECKS - checks == {"link.peer", "collective.correct", "collective.bandwidth"}


@pytest.mark.parametrize(
    ("step", "value", "check", "status"),
    [
        ("exact", {"wrong": [{"type": "float32", "rows": 1, "row": 7}]}, "compute.exact", "fail"),
        ("exact", {"untested": {"float8_e4m3fnuz": "no hipBLASLt"}}, "compute.exact", "warn"),
        ("dense", {"far_rows": 2}, "compute.exact", "fail"),
        ("dense", {"digest": "other"}, "compute.exact", "fail"),
        ("dense", {"digest": None}, "compute.exact", "fail"),
        ("speed", {"bf16_tflops": 510}, "compute.speed", "warn"),
        ("copy", {"copy_gb_s": 2900}, "memory.bandwidth", "warn"),
        ("pattern", {"wrong_words": 1, "wrong": [{"offset": 8, "bits": [3]}]}, "memory.pattern", "fail"),
        ("pattern", {"tested_bytes": 170 * GIB}, "memory.pattern", "unknown"),
        ("host", {"wrong_words": 1}, "link.host", "fail"),
        ("host", {"gpu_to_host_gb_s": 27, "host_to_gpu_gb_s": 28}, "link.host", "warn"),
    ],
)
def test_one_bad_result_blames_one_gpu(step, value, check, status):
    assert problems(change(healthy(), step, B, **value)) == [(check, status, B)]


@pytest.mark.parametrize(
    ("key", "floor", "check"),
    [("bf16_tflops", 651, "compute.speed"), ("copy_gb_s", 4001, "memory.bandwidth"), ("host_gb_s", 55, "link.host")],
)
def test_a_speed_below_a_stated_floor_fails(key, floor, check):
    assert problems(healthy([A], expect={key: floor})) == [(check, "fail", A)]
    assert problems(healthy([A], expect={key: floor - 1})) == []


# For each check: the figures at which it only just warns and only just fails, on an MI300X.
AROUND_HALF_FLOOR = {
    "compute.speed": (260, 259),
    "memory.bandwidth": (1000, 999),
    "link.host": (22.5, 22.4),
    "link.peer": (17, 16.9),
    "collective.bandwidth": (122, 121),
}
NO_FLOORS = dict.fromkeys(["bf16_tflops", "copy_gb_s", "host_gb_s", "peer_gb_s", "all_reduce_gb_s"], 0)


def slowed(record, check, figure, keys=KEYS):
    """Set the speeds that the check judges, on these GPUs."""
    step = {"compute.speed": "speed", "memory.bandwidth": "copy", "link.host": "host"}.get(check)
    outcomes = [event for event in record.every("step", step=step) if event["key"] in keys]
    if check == "link.peer":
        outcomes = [event for event in record.every("peer") if event["source"] in keys or event["target"] in keys]
    if check == "collective.bandwidth":
        outcomes = record.first("all_reduce")["ranks"].values()
    for value in (outcome["value"] for outcome in outcomes):
        value.update({name: figure for name in value if name.endswith(("gb_s", "tflops"))})
    return record


def failures(record):
    return [(f["check"], f["subject"], f["blame"]) for f in suite.run(record) if f["status"] == "fail"]


@pytest.mark.parametrize("check", AROUND_HALF_FLOOR)
def test_under_half_of_the_floor_everywhere_is_one_failure_that_blames_no_gpu(check):
    warns, fails = AROUND_HALF_FLOOR[check]
    assert {found[:2] for found in problems(slowed(healthy(), check, warns))} == {(check, "warn")}
    assert complaints(slowed(healthy(), check, fails)) == [(check, None, "setup", "by_hand")]
    assert verify.judge(slowed(healthy(), check, fails))["verdict"] == "fail"


@pytest.mark.parametrize("check", ["compute.speed", "memory.bandwidth", "link.host"])
@pytest.mark.parametrize(("keys", "slow"), [([A], [A]), ([A, B], [B]), (KEYS, KEYS[:4])])
def test_a_few_gpus_under_half_of_the_floor_are_blamed(check, keys, slow):
    assert failures(slowed(healthy(keys), check, AROUND_HALF_FLOOR[check][1], slow)) == [
        (check, key, "node") for key in slow
    ]


def test_very_slow_peer_copies_blame_the_gpu_they_share_but_only_within_a_hive():
    record = slowed(healthy([A, B, C]), "link.peer", 10, [C])
    assert [blame for _check, subject, blame in failures(record) if C in subject] == ["node"] * 4
    record.gpus[2]["xgmi_hive"] = "2"
    assert problems(record) == []


@pytest.mark.parametrize("check", AROUND_HALF_FLOOR)
@pytest.mark.parametrize(
    ("arguments", "facts", "fails"),
    [
        ({"expect": NO_FLOORS}, {}, False),
        ({"device_id": "0x7777"}, {}, False),
        ({}, {"partitions": [{}] * 8}, False),
        ({}, {"compute_partition": "CPX"}, False),
        ({"device_id": "0x74b5"}, {"virtual": True, "vram_bytes": 24 * GIB}, False),
        ({"device_id": "0x74b5"}, {"virtual": True, "vram_bytes": 191 * GIB}, True),
    ],
)
def test_the_catalogs_floor_fails_only_a_known_unpartitioned_gpu_with_no_stated_floor(check, arguments, facts, fails):
    record = slowed(healthy(**arguments), check, 3)
    for gpu in record.gpus:
        gpu.update(facts)
    assert ((check, None, "setup") in failures(record)) == fails
    assert "node" not in [blame for _check, _subject, blame in failures(record)]


@pytest.mark.parametrize("check", AROUND_HALF_FLOOR)
def test_an_mi300a_has_a_floor_only_for_the_all_reduce(check):
    record = slowed(healthy(KEYS[:4], device_id="0x74a0"), check, 3)
    assert problems(record) == [(check, "fail", None)] * (check == "collective.bandwidth")


@pytest.mark.parametrize(
    ("device_id", "sound", "floor"),
    [("0x74a1", 635, 520), ("0x74a5", 785, 640), ("0x75a0", 1118, 956), ("0x75a3", 1521, 1200)],
)
def test_published_speeds_pass_their_models_floor(device_id, sound, floor):
    assert problems(slowed(healthy([A], device_id), "compute.speed", sound)) == []
    assert problems(slowed(healthy([A], device_id), "compute.speed", floor - 1)) == [("compute.speed", "warn", A)]


def test_a_host_link_that_is_slow_in_one_direction_is_no_fault():
    assert problems(change(healthy(), "host", B, host_to_gpu_gb_s=28.9)) == []  # as seen on a healthy H100


def test_a_stated_floor_replaces_the_catalogs():
    assert problems(change(healthy([A], expect={"bf16_tflops": 400}), "speed", A, bf16_tflops=450)) == []


def test_a_gpu_missing_from_the_catalog_is_compared_with_the_nodes_other_gpus():
    assert problems(change(healthy(device_id="0x7777"), "speed", B, bf16_tflops=500)) == []
    assert problems(change(healthy(device_id="0x7777"), "speed", B, bf16_tflops=480)) == [("compute.speed", "warn", B)]


def test_a_nondeterministic_blas_is_no_fault():
    record = healthy()
    for key in KEYS:
        change(record, "dense", key, digest=None)
    assert problems(record) == []


def test_two_gpus_that_disagree_are_both_shown():
    record = change(healthy([A, B]), "dense", B, digest="other")
    assert problems(record) == [("compute.exact", "warn", A), ("compute.exact", "warn", B)]


def test_a_slow_pair_warns_only_within_a_hive():
    record = healthy()
    record.every("peer", source=A, target=B)[0]["value"]["gb_s"] = 20
    assert problems(record) == [("link.peer", "warn", f"{A} -> {B}")]
    record.gpus[1]["xgmi_hive"] = "2"
    assert problems(record) == []
    assert ("link.peer", "fail", f"{B} -> {A}") in problems(healthy([A, B], expect={"peer_gb_s": 49}))


def test_copies_that_all_fail_alike_blame_no_pair():
    record = healthy([A, B])
    for pair, expected in zip(record.every("peer"), (("fail", f"{A} -> {B}"), ("unknown", None))):
        del pair["value"]
        pair.update(trouble="crashed", detail="signal 6")
        assert problems(record) == [("link.peer", *expected)]


def test_pairs_that_were_not_tried_are_unknown():
    record = healthy()
    record.events.remove(record.every("peer")[-1])
    assert problems(record) == [("link.peer", "unknown", None)]


@pytest.mark.parametrize(("keys", "expected"), [(KEYS, [("collective.bandwidth", "warn", None)]), (KEYS[:4], [])])
def test_the_all_reduce_floor_applies_only_to_a_full_set_of_gpus(keys, expected):
    record = healthy(keys)
    record.first("all_reduce")["ranks"][C]["value"]["busbw_gb_s"] = 130
    assert problems(record) == expected


def test_a_burn_in_is_judged_over_time():
    assert problems(burn(healthy(), B, [650] * 5 + [560] * 15)) == []
    assert problems(burn(healthy(), B, [650] * 5 + [500] * 15)) == [("compute.speed", "warn", B)]
    assert problems(burn(healthy(), B, [650] * 3, far_rows=1)) == [("compute.exact", "fail", B)]
    assert problems(burn(healthy(), B, [650] * 3, digest=None)) == [("compute.exact", "fail", B)]
    assert problems(burn(healthy([A]), A, [650] * 3, digest=None)) == [("compute.exact", "warn", A)]


@pytest.mark.parametrize(("kind", "status"), [("uncorrectable", "fail"), ("deferred", "fail"), ("correctable", "warn")])
def test_ras_errors_during_the_run_count_against_memory_pattern(kind, status):
    record = healthy()
    record.events.append({"event": "sensors", "sample": None, "gpus": {A: {kind: 0}, B: {kind: 1}}})
    assert problems(record) == [("memory.pattern", status, B)]


def test_a_busy_gpu_is_unknown_whatever_is_skipped():
    assert problems(healthy(holders=[HOLDER])) == [("compute.exact", "unknown", A)]
    assert problems(healthy(holders=[HOLDER], skip=["torch.*", "compute.*"])) == [("memory.bandwidth", "unknown", A)]
    assert problems(healthy(holders=[HOLDER], level="quick")) == []


def test_skipping_the_build_check_cannot_pass_a_run_with_no_kernels():
    record = healthy(skip=["torch.build"])
    record.events = [{"event": "no_torch", "missing": True}]
    assert verify.judge(record)["verdict"] == "unknown"


def test_a_run_that_stops_early_is_unknown():
    record = healthy([A])
    record.events[-3:] = [{"event": "exit", "how": "signal 9 (Killed)"}]
    [finding] = [finding for finding in suite.run(record) if finding["status"] != "pass"]
    assert (finding["status"], "signal 9" in finding["summary"]) == ("unknown", True)


@pytest.mark.parametrize(("cuda", "word"), [("13.0", "a CUDA build"), (None, "a CPU build")])
def test_a_cuda_or_cpu_build_of_torch_on_an_amd_node_fails(cuda, word):
    record = healthy()
    record.events = [{"event": "torch", "version": "2.9.1", "hip": None, "cuda": cuda}, {"event": "done"}]
    [finding] = suite.run(record)
    assert (finding["status"], word in finding["summary"]) == ("fail", True)


def test_a_gpu_that_torch_cannot_see_fails_unless_it_was_hidden_on_purpose():
    last = KEYS[-1]
    assert problems(see_only(healthy(), 7)) == [("torch.build", "fail", last)]
    seven, eight = ({"HIP_VISIBLE_DEVICES": ",".join(map(str, range(count)))} for count in (7, 8))
    assert problems(see_only(healthy(env=eight), 7)) == [("torch.build", "fail", last)]
    limited = see_only(healthy(env=seven), 7)
    assert problems(limited) == [("torch.build", "warn", last)]
    limited.plan["allocated"] = True
    assert problems(limited) == []
    hidden = see_only(healthy(), 7)
    hidden.gpus[-1]["hidden"] = True
    assert problems(hidden) == []
    assert problems(see_only(healthy(), 0)) == [("torch.build", "fail", None)]
    assert problems(healthy([A], devices=[A, B])) == [("torch.build", "fail", B)]


def test_integrated_graphics_are_left_out():
    record = healthy([A])
    record.survey["devices"].append({**record.survey["devices"][0], "ordinal": 1, "key": B, "arch": "gfx1036"})
    assert (list(record.devices), problems(record)) == ([A], [])


@pytest.mark.parametrize(
    ("arch", "built_for", "covered"),
    [
        ("gfx942", ["gfx90a", "gfx942:xnack+"], True),
        ("gfx950", ["gfx90a", "gfx942"], False),
        ("gfx942", ["gfx9-4-generic"], True),
        ("gfx942", ["gfx9-generic"], False),
        ("gfx1101", ["gfx11-generic"], True),
        ("gfx1030", ["gfx10-3-generic"], True),
        ("gfx1201", ["gfx11-generic"], False),
    ],
)
def test_a_build_covers_its_own_gfx_targets_and_their_generic_families(arch, built_for, covered):
    assert choice.has_code(arch, built_for) == covered


def test_memory_patterns_leave_room_for_the_host_other_partitions_and_the_desktop():
    mi300a, mi300x = healthy(KEYS[:4], device_id="0x74a0"), healthy([A])
    assert choice.pattern_room(mi300a.devices[A][0], mi300a.plan, 4, 480 * GIB) == 60 * GIB
    assert choice.pattern_room(mi300x.devices[A][0], mi300x.plan, 0, 8 * GIB) == 192 * GIB
    cpx = verify.make_plan(mi300x.request, [{"bdf": A, "vram_bytes": 192 * GIB, "partitions": [{}] * 8}])
    assert choice.pattern_room(mi300x.devices[A][0], cpx, 0, 8 * GIB) == 24 * GIB
    desktop = verify.make_plan(mi300x.request, [{"bdf": A, "drives_screen": True}])
    assert choice.pattern_room(mi300x.devices[A][0], desktop, 0, 8 * GIB) == 96 * GIB


@pytest.mark.parametrize(("trouble", "status"), [("hung", "fail"), ("late", "unknown")])
def test_only_a_step_that_had_its_full_time_counts_as_hung(trouble, status):
    outcome = {"trouble": trouble, "detail": "no answer"}
    record = healthy([A])
    record.events[-2] = {"event": "step", "step": "host", "key": A, "ordinal": 0, **outcome}
    assert problems(record) == [("link.host", status, A)]
    record.events[1:-1] = [{"event": "survey", **outcome}]
    assert problems(record) == [("torch.build", "unknown", None)]  # a runtime that does not start names no GPU


def with_trouble(record, step, keys, trouble="hung"):
    for key in keys:
        event = record.every("step", step=step, key=key)[0]
        del event["value"]
        event.update(trouble=trouble, detail="its own words")
    return record


@pytest.mark.parametrize(("step", "check"), [("first_use", "torch.build"), ("pattern", "memory.pattern")])
@pytest.mark.parametrize("trouble", ["hung", "crashed", "error"])
def test_the_same_hang_crash_or_error_on_every_gpu_blames_no_gpu(step, check, trouble):
    [finding] = [f for f in suite.run(with_trouble(healthy(), step, KEYS, trouble)) if f["status"] != "pass"]
    assert (finding["check"], finding["status"], finding["subject"]) == (check, "unknown", None)
    assert "its own words" in finding["summary"] and "Drain" not in finding["fix"]
    assert problems(with_trouble(healthy(), step, KEYS[1:], trouble)) == [(check, "fail", key) for key in KEYS[1:]]
    assert problems(with_trouble(healthy([A]), step, [A], trouble)) == [
        (check, "fail" if step == "pattern" else "unknown", A)
    ]


def test_one_gpu_that_fails_to_open_among_healthy_ones_is_a_node_fault():
    def faults(record):
        host = {"facts": {"gpus": []}, "labels": [], "findings": suite.run(record), "fit": False}
        return list(health.of(stored.hosts({"level": "standard", "hosts": {"n1": host}})["n1"])["faults"])

    assert faults(with_trouble(healthy(), "first_use", [B], "crashed")) == ["torch.build"]
    assert faults(with_trouble(healthy(), "first_use", KEYS, "crashed")) == faults(see_only(healthy(), 7)) == []


def test_a_runtime_that_was_started_before_the_fork_is_named():
    record = with_trouble(healthy(), "first_use", KEYS)
    assert "fork" not in suite.run(record)[0]["fix"]
    record.first("torch")["started_early"] = True
    assert "does not survive a fork" in suite.run(record)[0]["fix"]
    [finding] = suite.run(see_only(record, 0))  # torch's own guard refuses to start it again
    assert (finding["status"], "does not survive a fork" in finding["fix"]) == ("unknown", True)


@pytest.mark.parametrize(
    ("step", "value"), [("exact", {"wrong": [{"type": "float16", "rows": 9, "row": 7}]}), ("dense", {"far_rows": 64})]
)
def test_the_same_wrong_product_on_every_gpu_blames_none(step, value):
    record = healthy()
    for key in KEYS[1:]:
        change(record, step, key, **value)
    assert problems(record) == [("compute.exact", "fail", key) for key in KEYS[1:]]
    assert problems(change(record, step, A, **value)) == [("compute.exact", "unknown", None)]


def test_an_all_reduce_error_on_every_rank_is_unknown_or_a_setup_failure_if_a_variable_fixes_it():
    record = healthy()
    sound = {**record.first("all_reduce"), "variables": {choice.LEGACY_IPC: "0"}}
    record.first("all_reduce")["ranks"] = {key: {"trouble": "error", "detail": "NCCL WARN why"} for key in KEYS}
    assert problems(record) == [("collective.correct", "unknown", None)]
    record.events.append(sound)
    [finding] = [finding for finding in suite.run(record) if finding["status"] != "pass"]
    assert finding["summary"].endswith("NCCL WARN why. It works with HSA_ENABLE_IPC_MODE_LEGACY=0.")
    assert finding["status"] == "fail" and "acs" not in finding["fix"]
    host = {"facts": {"gpus": []}, "labels": [], "findings": [finding], "fit": False}
    assert health.of(stored.hosts({"level": "standard", "hosts": {"n1": host}})["n1"])["faults"] == {}


def test_a_hang_that_nccl_proto_simple_fixes_names_that_setting_and_blames_no_gpu():
    record = healthy()
    record.events.append({**record.first("all_reduce"), "variables": {"NCCL_PROTO": "Simple"}})
    record.first("all_reduce")["ranks"] = {key: {"trouble": "hung", "detail": "no answer"} for key in KEYS}
    [finding] = [finding for finding in suite.run(record) if finding["status"] != "pass"]
    assert (finding["status"], finding["subject"], finding["blame"]) == ("fail", None, "setup")
    assert finding["summary"].endswith("It works with NCCL_PROTO=Simple.") and "NCCL_PROTO=Simple" in finding["fix"]


@pytest.mark.parametrize(
    ("record", "needed"),
    [
        (healthy(), True),
        (healthy([A]), False),
        (healthy(devices=[A]), False),
        (healthy([A, B], holders=[HOLDER]), False),
        (healthy(skip=["collective.*"]), False),
        (healthy(level="quick"), False),
    ],
)
def test_rccl_is_needed_only_for_an_all_reduce(record, needed):
    assert choice.needs_rccl(record.plan) == needed


def ras(ue, unreadable=(), de=0):
    return [{"bdf": A, "ras": {"uncorrectable": ue, "deferred": de, "correctable": 0, "unreadable": list(unreadable)}}]


@pytest.mark.parametrize(("after", "expected"), [(40, []), (41, [("memory.pattern", A, "node", "reboot")])])
def test_only_a_deferred_error_from_during_the_run_fails_it(after, expected):
    record, watch = healthy([A]), sensors.Watch(ras(0, de=40), lambda timeout: {"gpus": ras(0, de=after)})
    record.events.append({"event": "sensors", "sample": None, "gpus": watch.read()})
    assert complaints(record) == expected


@pytest.mark.parametrize(
    ("samples", "new"),
    [
        ([ras(3), ras(0, ["umc"]), ras(3)], 0),
        ([ras(0, ["umc"]), ras(3), ras(3)], 0),
        ([ras(3), [{"bdf": A}], [], ras(3)], 0),
        ([ras(3), ras(0), ras(3)], 0),
        ([ras(3), ras(0, ["umc"]), ras(5)], 2),
        ([ras(0, ["umc"]), ras(3), ras(4)], 1),
        ([ras(1, ["hdp"]), ras(2, ["hdp"])], 1),  # a block that can never be read hides no other
    ],
)
def test_an_unreadable_sample_of_the_error_counters_is_skipped(samples, new):
    later = iter(samples[1:])
    watch = sensors.Watch(samples[0], lambda timeout: {"gpus": next(later)})
    assert sum(watch.read().get(A, {}).get("uncorrectable", 0) for _each in samples[1:]) == new


def test_a_torch_that_does_not_load_fails():
    record = healthy()
    record.events = [{"event": "no_torch", "missing": False, "detail": "ImportError: libamdhip64.so.7"}]
    assert problems(record) == [("torch.build", "fail", None)]


def test_memory_used_by_a_desktop_does_not_make_a_gpu_busy():
    assert not choice.is_occupied(16 * GIB, 13 * GIB)
    assert choice.is_occupied(192 * GIB, 100 * GIB)


def test_devices_are_accepted_in_common_spellings():
    typed = ["0000:E5:00.0, 05:00.3", 2, "cuda:3", "00000000:15:00.0", "2"]
    assert request.parse({"devices": typed}, suite.ids).devices == ("0000:e5:00.0", A, "2", "3", B)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"python": "python3", "image": "a:1"}, "only the one"),
        ({"image": "--privileged"}, "Give a name"),
        ({"devices": [300.0]}, "in quotes"),
        ({"devices": ["cpu", "0"]}, "one kind"),
        ({"devices": [f"cpu:{n}" for n in range(17)]}, "at most 16"),
        ({"backend": "native", "devices": ["cpu"]}, "only on GPUs"),
        ({"try_images": ["--privileged"]}, "Give a name"),
        ({"timeout": 0}, "timeout is 0"),
        ({"duration": float("nan")}, "duration is nan"),
        ({"skip": ["memory.patern"]}, "Did you mean 'memory.pattern'"),
        ({"expect": {"bf16_tflop": 1}}, "Did you mean 'bf16_tflops'"),
    ],
)
def test_bad_arguments_name_their_fix(arguments, words):
    with pytest.raises(InputError, match=words):
        request.parse(arguments, suite.ids)


def complaints(record):
    return [(f["check"], f["subject"], f["blame"], f["action"]) for f in suite.run(record) if f["status"] != "pass"]


@pytest.mark.parametrize("cured_without_p2p", [False, True])
@pytest.mark.parametrize("count", [8, 7])
def test_wrong_sums_on_most_ranks_are_unfit_and_blame_no_gpu(count, cured_without_p2p):
    record = healthy()
    if cured_without_p2p:
        record.events.append({**healthy().first("all_reduce"), "variables": {"NCCL_P2P_DISABLE": "1"}})
    for key in KEYS[:count]:
        record.first("all_reduce")["ranks"][key]["value"]["wrong_words"] = 5
    assert complaints(record) == [("collective.correct", None, "setup", "by_hand")]
    assert verify.judge(record)["verdict"] == "fail"


def test_wrong_sums_on_one_rank_blame_its_gpu():
    record = healthy()
    record.first("all_reduce")["ranks"][B]["value"]["wrong_words"] = 5
    assert complaints(record) == [("collective.correct", B, "node", "replace")]


def test_copies_that_all_go_wrong_are_one_finding_for_each_kind():
    record = healthy()
    for event in (*record.every("peer"), *record.every("step", step="host")):
        event["value"]["wrong_words"] = 5
    assert complaints(record) == [("link.host", None, "setup", "by_hand"), ("link.peer", None, "setup", "by_hand")]


def test_one_gpu_of_three_is_blamed_though_most_copies_touch_it():
    record = healthy([A, B, C])
    for event in (*record.every("peer", source=A), *record.every("peer", target=A)):
        event["value"]["wrong_words"] = 5
    assert [(blame, action) for _check, _subject, blame, action in complaints(record)] == [("node", "replace")] * 4


def test_the_fix_for_a_slow_gpu_names_its_throttling_or_power_cap():
    record = change(change(healthy(), "speed", A, bf16_tflops=300), "speed", B, bf16_tflops=300)
    record.gpus[1].update(power_cap_w=400, default_power_cap_w=750)
    idle = dict.fromkeys(["samples", "power", "socket_heat"], 1000)
    start = [{"bdf": key, "metrics": {"throttle": idle}} for key in (A, C)]
    end = [
        {"bdf": A, "metrics": {"throttle": {"samples": 3000, "power": 1000, "socket_heat": 2000}}},
        {"bdf": C, "metrics": {"throttle": {"samples": 3000, "power": 3000, "socket_heat": 1000}}},
    ]
    watch = sensors.Watch(start, lambda timeout: {"gpus": end})
    record.events.append({"event": "sensors", "sample": None, "gpus": watch.read()})
    found = {(f["check"], f["subject"]): f for f in suite.run(record)}
    assert "throttled for 50% of the time by the heat of its chip" in found["compute.speed", A]["fix"]
    assert "Its power cap is 400 W of 750" in found["compute.speed", B]["fix"]
    assert [found["gpu.throttle", key]["status"] for key in (A, C)] == ["warn", "pass"]


def test_an_mi355x_has_a_compute_floor_and_its_peer_copies_are_compared_with_their_median():
    record = healthy(device_id="0x75a3")
    record.every("peer", source=A, target=B)[0]["value"]["gb_s"] = 30
    found = {(f["check"], f["subject"], f["expected"]) for f in suite.run(record) if f["status"] == "warn"}
    assert found == {("link.peer", f"{A} -> {B}", 36), *(("compute.speed", key, 1200) for key in KEYS)}
