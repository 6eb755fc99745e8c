"""Outliers, regressions and the vote on dense products."""

import json
import random

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import (
    by_hand,
    fail,
)
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fleet import baseline
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.request import Tests as GateTests

from tests.support.fleet import blamed, report, settings, statuses

GPUS = ("0000:05:00.0", "0000:15:00.0")


def kernels(tflops=(1200, 1200), digests=("a", "a"), name="MI355X", torch="2.9"):
    gpus = {
        bdf: {"name": name, "arch": "gfx950", "partitions": 1, "bf16_tflops": speed, "dense_digest": digest}
        for bdf, speed, digest in zip(GPUS, tflops, digests)
    }
    measurements = {"backend": "rocm", "torch": torch, "gpus": gpus, "peers": [], "collective": {}, "burn_in": {}}
    return {"findings": [], "measurements": measurements}


@pytest.fixture
def fleet(checked):
    def make(*hosts, **variables):
        """Each host is a kernels result, or a pair: the first measurement and the second."""
        pairs = [host if isinstance(host, tuple) else (host, {"skipped": True}) for host in hosts]
        stages = [{"node": checked(), "kernels": first, "kernels_again": second} for first, second in pairs]
        return report(stages, rocm_level="standard", **variables)

    return make


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [(1040, 1050, ["warn"]), (800, 810, ["fail"]), (800, 1190, None), (800, None, ["unknown"]), (1100, None, None)],
)
def test_an_outlier_is_blamed_only_when_measured_twice(fleet, first, second, expected):
    odd = (kernels((1200, first)), kernels((1200, second)) if second else {"skipped": True})
    made = fleet(kernels(), odd, kernels((1190, 1215)))
    assert statuses(made, "fleet.outlier") == ({"n2": expected} if expected else {})
    assert all(finding["subject"] == GPUS[1] for finding in blamed(made, "fleet.outlier").get("n2", ()))


def native(*arguments, **options):
    result = kernels(*arguments, **options, torch=None)
    result["measurements"].update(backend="native", platform="rocm", runtime="HIP 7.2.1, librocblas.so.5.2")
    return result


def test_the_second_measurement_has_the_stated_floors():
    again = GateTests(settings(rocm_expect={"bf16_tflops": 100}), {}).again({})
    assert again["arguments"]["expect"] == {"bf16_tflops": 100}


def test_results_of_different_back_ends_are_never_compared(fleet, tmp_path):
    slow = native((700, 700), ("b", "b"))
    made = fleet(kernels(), kernels(), kernels(), (slow, slow))
    assert (blamed(made, "fleet.outlier"), blamed(made, "compute.exact")) == ({}, {})
    among_its_like = fleet(native(), native(), native(), (slow, slow))
    assert [list(blamed(among_its_like, check)) for check in ("fleet.outlier", "compute.exact")] == [["n4"], ["n4"]]
    path = str(tmp_path / "baseline.json")
    baseline.save(path, fleet(kernels()))
    assert statuses(fleet((slow, slow), validate_baseline=path), "fleet.regression") == {"n1": ["unknown"]}


def test_several_slow_gpus_do_not_hide_each_other(fleet):
    slow = kernels((700, 720))
    assert list(blamed(fleet(*[kernels()] * 5, (slow, slow), (slow, slow)), "fleet.outlier")) == ["n6", "n7"]


def test_ordinary_scatter_and_other_models_blame_nobody(fleet):
    rng = random.Random(4)
    hosts = [kernels((rng.gauss(1200, 30), rng.gauss(1200, 30))) for _ in range(60)]
    assert fleet(*hosts, kernels((600, 600), ("b", "b"), name="MI300X"))["verdict"] == "pass"


@pytest.mark.parametrize(("speeds", "slow"), [((28.9, 54.3), False), ((27, 27), True)])
def test_the_host_link_is_judged_by_its_faster_direction(fleet, speeds, slow):
    hosts = [kernels(), kernels(), kernels()]
    for host, (down, up) in zip(hosts, [(54, 55), (53, 54), speeds]):
        host["measurements"]["gpus"][GPUS[0]].update(host_to_gpu_gb_s=down, gpu_to_host_gb_s=up)
    assert bool(blamed(fleet(*hosts), "fleet.outlier")) is slow


def test_a_failure_in_the_second_measurement_counts(fleet):
    wrong = {**fail(GPUS[0], "Wrong.", fix=by_hand("node", "Drain.")), "check": "compute.exact"}
    assert not fleet((kernels(), {**kernels(), "findings": [wrong]}))["hosts"]["n1"]["fit"]


@pytest.mark.parametrize(
    ("odd", "expected"),
    [
        (kernels(digests=("a", "x")), {"n3": ["fail"]}),
        (kernels(digests=("x", "x")), {"n3": ["warn", "warn"]}),
        (kernels(digests=("x", "x"), torch="2.10"), {}),
        (kernels(digests=("a", None)), {}),
    ],
)
def test_silent_data_corruption_is_found_by_majority_vote(fleet, odd, expected):
    assert statuses(fleet(kernels(), kernels(), odd), "compute.exact") == expected


def test_a_vote_with_no_majority_fails_nobody(fleet):
    assert fleet(kernels(digests=("a",)), kernels(digests=("b",)))["verdict"] == "warn"


def test_a_speed_below_the_baseline_warns_and_saving_updates_only_the_hosts_of_the_run(fleet, tmp_path):
    path = str(tmp_path / "baseline.json")
    first = fleet(kernels(), kernels(), {"failed": True, "msg": "no torch"})
    assert baseline.save(path, first) == ["n1", "n2"]
    slower = kernels((1000, 1000))
    made = fleet((slower, slower), kernels((1150, 1150)), kernels(), validate_baseline=path)
    assert statuses(made, "fleet.regression") == {"n1": ["warn", "warn"], "n3": ["unknown"]}
    assert "17% below its baseline of 1200" in blamed(made, "fleet.regression")["n1"][0]["summary"]
    baseline.save(path, fleet(slower))
    values = {name: host["figures"][f"{GPUS[0]} bf16_tflops"]["value"] for name, host in baseline.read(path).items()}
    assert values == {"n1": 1000, "n2": 1200}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_opens_however_it_was_saved(tmp_path, encoding):
    hosts = {"n1": {"taken": "2026-12-25T00:00:00Z", "figures": {"g bf16_tflops": {"hardware": "h", "value": 5.0}}}}
    (tmp_path / "b").write_bytes(
        json.dumps({"format": 1, "hosts": hosts}, indent=1).replace("\n", "\r\n").encode(encoding)
    )
    assert baseline.read(str(tmp_path / "b")) == hosts


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "does not exist"),
        ("{", "is damaged"),
        ('{"format": 2}', "Upgrade"),
        ('{"format": 1, "hosts": {"a": {}}}', "is damaged"),
    ],
)
def test_a_bad_baseline_is_refused_up_front(tmp_path, text, words):
    if text:
        (tmp_path / "b").write_text(text)
    with pytest.raises(InputError, match=words):
        settings(validate_baseline="b", inventory_dir=str(tmp_path))
