"""parse_training_log. The lines follow the format strings of torchtitan 0.2.2, and published logs of the others."""

import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.training_log import parse_training_log, read_steps
from hypothesis import given
from hypothesis import strategies as st

from tests.support.noise import noisy, variants
from tests.support.pasted import diagnose_text


def titan(step, loss, tps=10050, tflops=1314.71):
    return (
        f"[titan] 2026-02-24 19:46:17,508 - root - INFO - \x1b[31mstep: {step:2}  \x1b[32mloss: {loss:8.5f}  "
        f"grad_norm: 26.6250  memory: 66.91GiB(37.51%)  tps: {tps:,}  tflops: {tflops:,.2f}  mfu: 563.10%\x1b[39m\n"
    )


def megatron(step, rates, loss="lm loss: 2.352391E+00 | ", skipped=0, nan=0):
    return (
        f"[20260105 12:10:29][rank-31/32][INFO ] [--------trainer.py:2488] :  iteration {step:8}/   36000 | "
        f"consumed samples:      3104000 | elapsed time per iteration (ms): 2000.0/2712.7 | {rates}"
        f"learning rate: 1.587349E-04 | global batch size:   256 | {loss}load_balancing_loss: 1.1 | loss scale: 1.0 | "
        f"grad norm: 0.132 | number of skipped iterations: {skipped:3} | number of nan iterations: {nan:3} |\n"
    )


def row(step, loss, tokens=None, tflops=None):
    return {"step": step, "loss": loss, "tokens_per_second": tokens, "tflops": tflops}


OLD = "throughput per GPU (TFLOP/s/GPU): 210.5/217.3 | tokens per GPU (tokens/s/GPU): 12130.4/12525.5 | "
NEW = "compute per GPU (TFLOP/s/GPU): 615.5 (avg 600.1) | tokens/s/GPU inst/harmonic mean: 11941.8/11000.2 | "
LOGS = {
    "torchtitan": (
        "Training starts at step 1\n"
        + "".join(titan(1, 12.25, tps) for tps in (1200, 1190, 1210))
        + "[titan] - INFO - validate step:  1  loss:  9.9000  memory: 66.91GiB(37.51%)  tps: 30,000\n"
        + titan(10, 7.62585) * 8,
        [row(1, 12.25, 1200, 1314.71), row(10, 7.62585, 10050, 1314.71)],
    ),
    "megatron under primus": (
        megatron(1, OLD)
        + megatron(2, NEW)
        + " validation loss at iteration 2 | lm loss value: 9.0E+00 | lm loss PPL: 8.1E+03 |\n",
        [row(1, 2.352391, 12130.4, 210.5), row(2, 2.352391, 11941.8, 615.5)],
    ),
    "plain megatron": (
        "  seq_length ...................................... 8192\n  world_size ...................... 32\n"
        "  encoder_seq_length .............................. 1\n" + megatron(5, ""),
        [row(5, 2.352391, 256 * 8192 / 2 / 32)],
    ),
    "maxtext": (
        "I0317 10:00:17.579063 1253 metric_logger.py:181] completed step: 10, seconds: 0.435, "
        "TFLOP/s/device: 236.448, Tokens/s/device: 9423.869, total_weights: 30708, loss: 10.565\n",
        [row(10, 10.565, 9423.869, 236.448)],
    ),
    "scripts": (
        'step=1 loss=2.5\niter 2: loss 2.25, time 31ms\n{"loss": -0.5, "step": 3}\n'
        "Step 1,000/2,000 | val loss 9 | train_loss: 1e-2\nstep 7 eval_loss: 4\n",
        [row(1, 2.5), row(2, 2.25), row(3, -0.5), row(1000, 0.01)],
    ),
}


@pytest.mark.parametrize("kind", LOGS)
def test_each_form_gives_one_row_a_step_under_any_noise(kind):
    text, rows = LOGS[kind]
    for name, variant in [("clean", text), *variants(text)]:
        assert parse_training_log(variant) == {"steps": rows, "nan_steps": []}, name


@given(st.data(), st.sampled_from(list(LOGS)))
def test_combined_noise_changes_nothing(data, kind):
    assert parse_training_log(data.draw(noisy(LOGS[kind][0])))["steps"] == LOGS[kind][1]


def test_the_order_of_the_ranks_lines_makes_no_difference():
    ranks = [[titan(step, 9 - step, 100 + rank) for step in (1, 2, 3)] for rank in range(3)]
    by_rank, by_step = "".join(map("".join, ranks)), "".join(map("".join, zip(*ranks)))
    glued = by_step.replace("\n", "", 2)
    assert parse_training_log(by_rank) == parse_training_log(by_step) == parse_training_log(glued)
    assert [step["tokens_per_second"] for step in parse_training_log(by_rank)["steps"]] == [101] * 3


@pytest.mark.parametrize(
    "bad",
    [
        titan(2, 5.0) * 7 + titan(2, float("nan")),
        titan(2, float("inf")),
        megatron(2, OLD, loss="", skipped=1, nan=1),
        megatron(2, OLD, loss="lm loss: NAN | "),
    ],
)
def test_a_nan_or_infinite_loss_is_flagged_and_stays_valid_json(bad):
    result = parse_training_log(titan(1, 6.0) + bad)
    assert (result["nan_steps"], result["steps"][1]["loss"]) == ([2], None)
    json.dumps(result, allow_nan=False)


def test_an_iteration_skipped_for_its_loss_scale_is_no_nan():
    assert parse_training_log(megatron(1, OLD, loss="", skipped=1)) == {
        "steps": [row(1, None, 12130.4, 210.5)],
        "nan_steps": [],
    }


def test_pipeline_stages_without_a_loss_do_not_outvote_the_last():
    assert parse_training_log(titan(1, -1.0) * 6 + titan(1, 8.5) * 2)["steps"][0]["loss"] == 8.5


def test_a_number_that_is_cut_off_is_not_read():
    assert parse_training_log("step: 4  loss: 7.5  tps: 10,0")["steps"] == [row(4, 7.5)]


@pytest.mark.parametrize("text", ["", "hello", "10 packets transmitted, 0% packet loss", "step 3 of the install"])
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="not a training log"):
        parse_training_log(text)


@given(st.lists(st.sampled_from(["step", "loss", ":", " ", "nan", "1e999", "9" * 400, ",", "tps:", "-1", "\n", "."])))
def test_any_text_gives_valid_json(words):
    json.dumps(read_steps("".join(words)), allow_nan=False)


@pytest.mark.parametrize(("losses", "status"), [("9 8 7", "pass"), ("9 nan 7", "warn"), ("9 8 nan", "fail")])
def test_diagnose_judges_a_pasted_logs_loss(losses, status):
    text = "".join(titan(step, float(loss)) for step, loss in enumerate(losses.split(), 1))
    assert [(found["check"], found["status"]) for found in diagnose_text(text)["findings"]] == [("job.loss", status)]
