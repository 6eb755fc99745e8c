"""Finding the first real error in a job log, including logs that our tables do not cover."""

import re
import shlex

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import matches, verdict
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.sieve import Sieve
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose import error_lines, where
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.errors.parts import PARTS
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.explain import explain
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.job_findings import Cluster
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.job_log import ERRORS
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.text import diagnose_blocks
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings import check_ids
from hypothesis import given
from hypothesis import strategies as st

from tests.support.noise import WRAPS, variants
from tests.support.pasted import diagnose_text

STEP = "step: 41 loss: 2.5"
TIMEOUT = "[rank0]:[E105 10:25:00.1 ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: W"
GONE = "[rank1]: RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4711"
EXIT = "E0105 10:25:09.1 api.py:869] failed (exitcode: 1) local_rank: 1 (pid: 7) of binary: /usr/bin/python3"
OWN = "[rank9]: ZeroDivisionError: float division by zero"
OOM = "[rank2]: torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB."
FILLER = ["reading a shard"] * 300

KINDS = {
    "fatal": [
        OWN.removeprefix("[rank9]: "),
        "ERROR 01-05 10:00:00 [core.py:7] triton.compiler.errors.CompilationError: at 1:0",
        "what(): boost::filesystem::permissions: No such file or directory",
        "a.out: main.cpp:7: int main(): Assertion `n > 0' failed.",
        "F0105 10:00:00.000001 7 stream.cc:12] the stream is closed",
        "/usr/bin/python3: No module named torch",
    ],
    "logged": [
        "docker: Error response from daemon: pull access denied, error: x",
        "n1:7:9 [0] proxy.cc:1524 NCCL WARN [Proxy Service 1] Failed to execute operation Connect",
        ":1:rocvirtual.cpp :2882: 1 us: the queue is full",
        "E: Unable to locate package rocm",
        "call returned ROCBLAS_STATUS_BAD",
    ],
    "echo": [GONE.removeprefix("[rank1]: "), "BrokenPipeError: [Errno 32] Broken pipe"],
    "hint": [
        "Couldn't open the data set",
        "cp: cannot stat 'a': No such file or directory",
        "Read -1, errno = 14",
        "mlx5_7/1 state DOWN",
    ],
    "ending": [EXIT, "srun: error: n1: task 3: Terminated", "make[2]: *** [a.o] 1", "Command exited with code 2"],
    "doubt": ["[WARN n1] the CQE has an error", "[ 12.000001] mlx5_core 0000:9e:00.0: the command has timed out"],
    None: [
        "n1:7:9 [0] NCCL INFO NET/Plugin: Could not find: librccl-net.so",
        "n1:7:9 [0] init.cc:7 NCCL WARN MSCCL++: Cannot enable MSCCL++; environment is not MSCCL compatible",
        "exit_on_missing_checkpoint ...... False",
        "50 requests, 0 failed",
        "NCCL_ASYNC_ERROR_HANDLING=1",
        'File "/opt/error.py", line 7, in fail',
        "ERROR: ld.so: object 'a.so' from LD_PRELOAD cannot be preloaded: ignored.",
        "Process 7 exited with code 0",
        "[ 1.000001] ACPI Error: AE_NOT_FOUND",
    ],
}


def errors(*lines):
    return [f for f in diagnose_text("\n".join(lines))["findings"] if f["check"] == "job.error"]


def brief(*lines):
    return [(f["status"], (f["observed"] or "").partition(":")[0]) for f in errors(*lines)]


@pytest.mark.parametrize(("kind", "line"), [(kind, line) for kind, lines in KINDS.items() for line in lines])
def test_each_line_is_classified_and_an_error_never_passes(kind, line):
    assert error_lines.kind_of(line) == kind
    quoted = [f["observed"] for f in errors(line) if f["observed"]]
    assert quoted == [line] * bool(kind)
    if kind != "doubt":
        assert (verdict(errors(STEP, line)) == "pass") == (kind is None)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([STEP, OWN, GONE, TIMEOUT, EXIT], [("unknown", "ZeroDivisionError")]),
        ([STEP, GONE, OWN, EXIT], [("unknown", "ZeroDivisionError")]),  # two ranks can print in any order
        ([STEP, OWN, STEP, GONE, EXIT], [("unknown", "ZeroDivisionError")]),  # another rank makes one more step
        ([STEP, OOM, STEP, "RuntimeError: cancelled", TIMEOUT], [("fail", "torch.OutOfMemoryError")]),
        (["KeyError: 'a'", STEP, OWN], [("unknown", "ZeroDivisionError")]),
        ([OOM, *FILLER, STEP, TIMEOUT], [("warn", "torch.OutOfMemoryError"), ("fail", "[E105 10")]),
        ([OWN, *FILLER, OOM], [("unknown", "ZeroDivisionError"), ("fail", "torch.OutOfMemoryError")]),
        (["error: no disk", TIMEOUT, EXIT], [("unknown", "error"), ("fail", "[E105 10")]),
        (["error: no disk", *FILLER, TIMEOUT], [("fail", "[E105 10")]),
        (["error: no disk", *FILLER], [("unknown", "error")]),
        (["cp: cannot stat 'a'", *FILLER, "tar: cannot open", EXIT], [("unknown", "tar")]),
        ([STEP, GONE, EXIT], [("unknown", "RuntimeError")]),
        ([STEP, EXIT], [("unknown", "E0105 10")]),
        ([OWN, STEP], [("warn", "ZeroDivisionError")]),
        (["error: no plugin", "cp: cannot stat 'a'", "INFO: Application startup complete."], [("pass", "")]),
        (["n1:7:9 [0] NCCL INFO Connected all rings"], [("unknown", "")]),  # as a job that hangs leaves it
    ],
)
def test_the_first_real_error_is_told_from_its_effects_and_from_what_the_job_survived(lines, expected):
    assert brief(*lines) == expected
    in_blocks = diagnose_blocks(lines, {})["findings"]
    assert [f["status"] for f in in_blocks if f["check"] == "job.error"] == [status for status, _line in expected]


def test_the_summary_mentions_omitted_follow_on_errors_only_if_there_are_some():
    assert ["are left out" in errors(*lines)[0]["summary"] for lines in ([OWN, TIMEOUT], [OWN])] == [True, False]


def test_a_storm_of_errors_does_not_push_the_first_out():
    storm = [f"[rank1]: Kind{chr(97 + n % 26)}{chr(97 + n // 26)}Error: again" for n in range(600)]
    assert brief(STEP, OWN, *storm) == [("unknown", "ZeroDivisionError")]


@pytest.mark.parametrize(
    ("cause", "line"),
    [
        ("rdma_registration", "[app][error] RegisterRdmaMemoryRegion failed! errno:22"),
        ("rdma_registration", "UCX ERROR failed to insert region 0x14 [0x0..0x0]: Invalid parameter"),
        ("rdma_registration", "RuntimeError: could not register the KV cache's memory"),
        ("shared_memory", "RuntimeError: unable to open shared memory object </torch_7_1> in read-write mode"),
        ("shared_memory", "FileNotFoundError: [Errno 2] No such file or directory: '/dev/shm/psm_1'"),
        ("no_code_for_gpu", "ValueError: Unsupported GPU architecture: gfx1201"),
        ("no_code_for_gpu", "error: could not load kernel.hsaco"),
        ("module_missing", "ImportError: cannot import name 'x' from 'torch'"),
        ("library_missing", "./a: error while loading shared libraries: libmpi.so.40: no such file"),
        ("no_readings", 'File "/torch/cuda/memory.py", line 7, in mem_get_info\nRuntimeError: HIP error: bad'),
        ("gpu_out_of_memory", "Error: the device is out of memory"),
        ("host_out_of_memory", "what(): std::bad_alloc"),
        ("killed", EXIT.replace("exitcode: 1", "exitcode: -9")),
        ("crashed", EXIT.replace("exitcode: 1", "exitcode: -11")),
    ],
)
def test_a_cause_is_recognised_in_any_programs_wording(cause, line):
    assert [each["id"] for each in explain(line)] == [cause]
    assert [finding["status"] for finding in errors(line, EXIT)] == ["fail"]
    assert explain(f"{line}\n{STEP}") == []


@pytest.mark.parametrize(
    "line", ["registered 4 GiB of memory", "INFO /dev/shm has room", "built for gfx942 code objects"]
)
def test_a_keyword_without_a_failure_is_no_error(line):
    assert explain(line) == []


def test_a_wait_for_aiters_lock_counts_only_if_the_engine_also_waits_and_never_starts():
    lock, engine = "[aiter] waiting for baton release at /tmp/a", "INFO No available shared memory broadcast block"
    texts = [lock, f"{lock}\n{engine}", f"{lock}\n{engine}\nApplication startup complete."]
    assert [[each["id"] for each in explain(text)] for text in [*texts, engine]] == [
        [],
        ["aiter_lock"],
        [],
        ["workers_hang"],
    ]


RANK = "node03:7:9 [1] NCCL INFO ncclCommInitRank comm 0x1 rank {} nranks {} cudaDev 1 busId 0 - Init COMPLETE"
COMPLETION = (
    "[2026-01-05 10:15:00] node03:7:9 [1] net_ib.cc:7 NCCL WARN NET/IB : Got completion from peer 10.0.0.2<4711> "
    "with status=12 opcode=0 len=0 vendor err 129 (Recv) hca ionic_3"
)


@pytest.mark.parametrize(
    ("lines", "place"),
    [
        (
            [RANK.format(9, 16), RANK.format(1, 8), COMPLETION],
            "at 2026-01-05 10:15:00, host node03, rank 9, GPU 1, peer 10.0.0.2, adapter ionic_3",
        ),
        (
            [RANK.format(9, 16), "2026-01-05 10:14:59 reading", OWN],
            "after 2026-01-05 10:14:59, host node03, rank 9, GPU 1",
        ),
        ([OWN, "  host      : node07", "  rank      : 9 (local_rank: 1)"], "host node07, rank 9"),
        ([" 12: KeyError: 'a'", "srun: error: node02: task 12: Exited with exit code 1"], "host node02, Slurm task 12"),
        (["(Worker_TP1 pid=7) ERROR 01-05 10:00:00 [core.py:868] KeyError: 'a'"], "at 01-05 10:00:00, rank 1"),
        (["node7: KeyError: 'a'"], "host node7"),
        (["aufs2ovlfs: [rank1]: KeyError: 'a'"], "rank 1"),
        (["srun: error: Node failure on node04"], "host node04"),
        (["*** JOB 7 ON node01 CANCELLED AT 2026-01-05T10:00:00 DUE TO NODE FAILURE ***"], "at 2026-01-05T10:00:00"),
    ],
)
def test_an_error_has_its_time_and_place(lines, place):
    (finding,) = errors(*lines)
    assert where.in_words(finding["where"]) == place
    assert f"Where: {place}." in finding["summary"]


@pytest.mark.parametrize(
    ("line", "check", "options"),
    [
        ("node03:7:9 [1] NCCL WARN ionic_3: the doorbell failed", "rdma.*", "-e rocm_level=standard"),
        (COMPLETION, "rdma.*", "-l node03,10.0.0.2 -e rocm_level=standard"),
        ("[node03.lab:7] RuntimeError: HIP error: file not found", "compute.exact", "-l node03 -e rocm_level=standard"),
        ("[node09:7] OSError: [Errno 116] Stale file handle", "host.*", "-e rocm_level=quick"),
        (OWN, "None of our checks", "-e rocm_level=standard"),
    ],
)
def test_the_fix_ends_in_the_command_that_tests_that_part(line, check, options):
    (finding,) = diagnose_blocks([line], {}, Cluster(hosts={"node03", "10.0.0.2"}))["findings"]
    assert check in finding["fix"]
    assert shlex.split(finding["command"]) == f"ansible-playbook playbooks/validate.yml -i INVENTORY {options}".split()


def test_every_part_names_checks_that_exist_and_every_error_has_a_part():
    named = [name for part in PARTS.values() for name in re.findall(r"[a-z]+\.[a-z_*]+", part.test)]
    assert len(named) > len(PARTS)
    assert [name for name in named if not any(matches(check, [name]) for check in check_ids.ALL)] == []
    assert {error.part for error in ERRORS} == set(PARTS)


def test_a_quoted_line_keeps_no_secret():
    token = "hf_" + "Zq7" * 11
    for line in (f"KeyError: 'a' in https://ada:{token}@hub/x", f"GatedRepoError: 401 for HF_TOKEN={token}"):
        assert token not in str([errors(line), explain(line)])


LOG = "\n".join([STEP, f"[rank9]: RuntimeError: the adapter could not {'really ' * 9}register its memory", TIMEOUT])


def test_noise_and_wrapping_do_not_change_the_cause():
    wrapped = [(f"{name} {width}", wrap(LOG, width)) for name, wrap in WRAPS.items() for width in (64, 72, 80)]
    for name, data in [*variants(LOG), *wrapped]:
        causes = [f["summary"][:40] for f in diagnose_text(data)["findings"] if f["status"] != "pass"]
        assert causes == ["The adapter could not register memory or"], name


@given(st.lists(st.text("aB1 é\t", max_size=8)), st.lists(st.text("aB1 é", min_size=1, max_size=3), max_size=4))
def test_the_sieve_misses_no_line_that_has_a_phrase(lines, phrases):
    sieve = Sieve((phrase, phrase) for phrase in phrases)
    for _again in range(2):
        found = dict(sieve.find("\n".join(lines)))
        assert all(p in found[index] for index, line in enumerate(lines) for p in phrases if p in line)
