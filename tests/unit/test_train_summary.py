"""A run's first error, figures, cost and page. torchrun's lines are as torch 2.13 prints them."""

import json
import re

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.training_log import read_steps
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training import progress
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import page, summary
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training.hosts import Host, job_state

PEER_CLOSED = "[rank0]: RuntimeError: [gloo/transport/tcp/pair.cc:547] Connection closed by peer [10.0.0.2]:4242\n"


def torchrun(rank, code):
    return (
        f"E0105 10:00:00.1 7 torch/distributed/elastic/multiprocessing/api.py:986] failed (exitcode: {code}) "
        f"local_rank: {rank % 8} (pid: 77) of binary: /usr/bin/python3\n"
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \nRoot Cause (first observed failure):\n"
        f"[0]:\n  host      : node\n  rank      : {rank} (local_rank: {rank % 8})\n  exitcode  : {code} (pid: 77)\n"
    )


def run(*parts, launcher="ssh", price=None):
    """Each part is a node's state, its log, and its supervisor's reason; or None for a node that is not reached."""
    names = [f"node{number}" for number in range(1, len(parts) + 1)]
    record = {
        "id": "a", "number": 1, "created": 0, "name": "job", "launcher": launcher, "nodes": names, "supervised": names,
        "gpus": 16, "gpu_model": "MI355X", "labels": [], "command": "run", "left_out": [], "price_per_gpu_hour": None,
    }  # fmt: skip
    hosts = []
    for number, (name, part) in enumerate(zip(names, parts)):
        state, log, why = [*part, ""][:3] if part else (None, "", "")
        status = {
            "state": state,
            "why": why,
            "working": 100,
            "ended": 1900 + number,
            "now": 9e9,
            "exit": 1,
            "log": "/l",
        }
        answer = {"record": record, "status": status, "log": log, "figures": progress.figures(read_steps(log))}
        hosts.append(Host(name, {}, answer if part else {"unreachable": True, "msg": "No route to host"}))
    return summary.summarize(job_state(hosts), price)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (torchrun(9, -9), ["Rank 9 on node2 (pid 77) was killed by SIGKILL.", "dmesg"]),
        (
            "ImportError: an optional extra\n[rank9]: torch.OutOfMemoryError: HIP out of memory.\n"
            + PEER_CLOSED.replace("rank0", "rank8")
            + torchrun(9, 1),
            ["Rank 9 on node2 (pid 77) exited with status 1.", "It said torch.OutOfMemoryError", "micro_batch_size"],
        ),
        ("[rank8]: KeyError: 'later'\n[rank9]: ValueError: mine\n[rank8]: KeyError: 1\n" + torchrun(9, 1), ["mine"]),
        ("Memory access fault by GPU node-2\n" + torchrun(9, -6), ["killed by SIGABRT", "AMD_SERIALIZE_KERNEL"]),
        ("python3: Error while finding module (ModuleNotFoundError: No module named 'torch')\n", ["train_python"]),
        ("[ERROR] EXP file not found: x.yaml\n[ERROR] [direct] Hooks execution failed\n", ["EXP file not found"]),
    ],
)
def test_the_cause_is_the_first_error_and_not_a_peers_broken_connection(log, said):
    found = run(("failed", PEER_CLOSED + torchrun(0, 1)), ("failed", log))
    text = " ".join(summary.render(found).split())
    assert found["cause"]["node"] == "node2"
    assert [words for words in said if words not in text] == [], text


@pytest.mark.parametrize(
    ("part", "said"),
    [(None, "node2: It was not reached: No route to host"), (("lost", "", "Its supervisor is gone."), "is gone")],
)
def test_a_node_that_vanished_is_the_cause(part, said):
    for first in (("failed", PEER_CLOSED + torchrun(0, 1)), ("halted", "", "The connection to node2 broke.")):
        assert said in run(first, part)["cause"]["summary"]


def test_slurms_one_log_is_read_by_task():
    def task(number, text):
        return "".join(f"{number}: {line}\n" for line in text.splitlines())

    log = task(0, PEER_CLOSED + torchrun(0, 1)) + "srun: error: gpu7: task 0: Exited with exit code 1\n"
    log += task(1, torchrun(8, -9)) + "srun: error: gpu9: task 1: Terminated\n"
    assert "Rank 8 on gpu9" in run(("failed", log), launcher="slurm")["cause"]["summary"]
    late = log + "0: slurmstepd: error: *** STEP 4.0 ON gpu7 CANCELLED AT 10:00 DUE TO TIME LIMIT ***\n"
    assert "time limit" in run(("failed", late), launcher="slurm")["cause"]["summary"]
    refused = "srun: error: invalid partition specified: gpus\n"
    assert "invalid partition" in run(("failed", refused), launcher="slurm")["cause"]["line"]


def test_success_is_not_claimed_for_a_node_that_does_not_answer():
    assert run(("succeeded", ""), None)["state"] == "unknown"
    assert run(("succeeded", ""), ("succeeded", ""))["cause"] is None


def test_rates_leave_out_the_first_step_and_the_cost_follows_from_them():
    log = "step: 1 loss: 9 tps: 10 tflops: 1\nstep: 2 loss: 8 tps: 10,000 tflops: 600\n"
    found = run(("succeeded", log), price=4.0)
    assert (found["figures"]["tokens_per_second"], found["figures"]["tflops_per_gpu"]) == (160_000, 600)
    assert "32.00 for 8.000 GPU-hours at 4; 0.11 a million tokens" in summary.render(found)
    assert "Cost" not in summary.render(run(("succeeded", log)))


def test_nan_on_any_node_is_flagged_and_marked_on_the_plot():
    sound = "step=1 loss=9\nstep=2 loss=8\nstep=3 loss=7\n"
    found = run(("succeeded", sound), ("succeeded", sound.replace("=7", "=nan")))
    assert found["figures"]["ends_in_nan"]
    assert '<path class="nan" d="M800.0 0v300"/>' in page.render(found)
    assert not run(("succeeded", sound.replace("=8", "=inf")))["figures"]["ends_in_nan"]
    assert "NaN" not in page.render(run(("succeeded", sound))) + summary.render(run(("succeeded", sound)))


def test_a_long_runs_plot_is_small_and_keeps_its_spike(tmp_path):
    log = tmp_path / "log"
    log.write_text("".join(f"step={step} loss={50 if step == 1234 else 5}\n" for step in range(1, 3001)))
    curve = progress.of_log(log)["curve"]
    assert (len(curve) <= progress.CURVE_POINTS, curve[0][0], curve[-1][0], [1234, 50] in curve) == (
        True,
        1,
        3000,
        True,
    )


@pytest.mark.parametrize("log", ["", "step=0 loss=0", "step=1 loss=nan", "step=1 loss=1e308\nstep=2 loss=-1e308"])
def test_any_curve_can_be_drawn(log):
    found = run(("succeeded", log))
    json.dumps(found, allow_nan=False)
    assert not re.search(r'd="[^"]*(nan|inf)', page.render(found))


def test_a_jobs_output_is_escaped_on_the_page_and_in_the_terminal():
    found = run(("failed", "ValueError: <script>alert(1)</script> \x1b]0;title \x07\x9b\n"))
    assert "<script" not in page.render(found)
    assert not re.search("[\x1b\x07\x9b]", summary.render(found))
