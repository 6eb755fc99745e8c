"""The gate inside a job: only the job's GPUs, whether the kernel hides the others or only a variable does."""

import os
import shutil
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.checks import suite
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe import accounts
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.reader import Reader

from tests.sim import CHANGES, PROFILES
from tests.sim.files import KFD, gpu_id, limits, write
from tests.support import fleet
from tests.support.captures import unpack
from tests.support.nodes import ROOMY, complaints, inspect, named
from tests.unit.test_checks_kernels import KEYS, healthy
from tests.unit.test_rccl_measure import gpus, run  # noqa: F401

FIRST, SECOND, LAST = "0000:05:00.0", "0000:15:00.0", "0000:f5:00.0"


def tree(path, *faults, only=None, files=None):
    """Writes a simulated node. ``only`` lists the GPUs that ConstrainDevices leaves visible."""
    node = PROFILES["mi355x"]()
    for fault in faults:
        CHANGES[fault](node)
    for number, gpu in enumerate(node.gpus):
        gpu.hidden = only is not None and number not in only
    node.files.update(files or {})
    return write(node, path)


def in_job(root, given, expect=None, **variables):
    step = {"SLURM_JOB_ID": "7", "SLURM_STEP_GPUS": given, "SLURM_GPUS_ON_NODE": given and str(given.count(",") + 1)}
    with (
        mock.patch("os.statvfs", return_value=ROOMY),
        mock.patch.dict(os.environ, variables, clear=True),
        mock.patch.object(Reader, "job", return_value=step),
    ):
        return inspect({"root": str(root), "expect": expect})


def checked_gpus(result):
    return sorted(finding["subject"] for finding in result["findings"] if finding["check"] == "gpu.idle")


def vram_in_use(index):
    return {f"{KFD}/proc/99/vram_{gpu_id(index + 1)}": 1 << 30}


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.parametrize("expect", [{}, {"gpus": 8}, {"gpus": 2}])
def test_faults_and_work_on_other_gpus_raise_no_alarm(tmp_path, confined, expect):
    faults = ("link_x8", "ras_uncorrectable", "xgmi_all_links_down")
    root = tree(tmp_path, *faults, only=(1, 2) if confined else None, files=vram_in_use(0))
    result = in_job(root, "1,2", expect, ROCR_VISIBLE_DEVICES="0,1" if confined else "1,2")
    assert complaints(result) == []
    assert checked_gpus(result) == [SECOND, "0000:65:00.0"]


@pytest.mark.parametrize("confined", [False, True])
def test_faults_and_work_on_the_jobs_own_gpus_fail(tmp_path, confined):
    root = tree(tmp_path, "link_x8", "ras_uncorrectable", only=(0, 7) if confined else None, files=vram_in_use(0))
    result = in_job(root, "0,7", ROCR_VISIBLE_DEVICES="0,1" if confined else "0,7")
    assert named(result) == [("gpu.idle", "fail"), ("gpu.ras", "fail"), ("pcie.link", "fail")]


@pytest.mark.parametrize(("given", "expected"), [("0", []), ("7", [("kernel.log", "fail")])])
def test_a_logged_fault_counts_for_the_job_that_has_the_gpu(tmp_path, given, expected):
    node = PROFILES["mi355x"]()
    node.log.append((60, f"amdgpu {LAST}: amdgpu: GPU reset(2) failed"))
    assert named(in_job(write(node, tmp_path), given, ROCR_VISIBLE_DEVICES=given)) == expected


@pytest.mark.parametrize(("given", "verdict"), [("0,1", "pass"), ("2,3", "fail")])
def test_slurms_default_variables_hide_all_gpus_unless_they_start_at_0(tmp_path, given, verdict):
    variables = dict.fromkeys(("ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"), given)
    result = in_job(tree(tmp_path), given, **variables)
    assert result["verdict"] == verdict
    assert all("amd_gpu_env" in finding["fix"] for finding in complaints(result, ["fail"]))


def test_a_confined_job_without_gpus_is_unknown(tmp_path):
    result = in_job(tree(tmp_path, only=()), "")
    assert result["verdict"] == "unknown"
    assert "--gpus-per-node" in complaints(result)[0]["fix"]


def test_where_slurm_does_not_count_gpus_the_job_has_them_all(tmp_path):
    result = in_job(tree(tmp_path), "")
    assert (result["verdict"], len(checked_gpus(result))) == ("pass", 8)


def test_a_job_that_can_use_fewer_gpus_than_slurm_gave_it_fails(tmp_path):
    result = in_job(tree(tmp_path, only=(0,)), "0,1", ROCR_VISIBLE_DEVICES="0,1")
    assert "Slurm gave the job 2 GPUs, and a step can use 1." in [f["summary"] for f in complaints(result, ["fail"])]


@pytest.mark.parametrize(("only", "verdict"), [((0, 1), "warn"), (None, "fail")])
def test_another_gpu_off_the_bus_stops_only_a_job_whose_numbers_may_have_shifted(tmp_path, only, verdict):
    result = in_job(tree(tmp_path, "gpu_off_bus", only=only), "0,1", {"gpus": 8}, ROCR_VISIBLE_DEVICES="0,1")
    assert named(result) == [("gpu.count", verdict)]


@pytest.mark.parametrize(
    ("variables", "words", "count"), [({}, "nothing keeps it off", 8), ({"ROCR_VISIBLE_DEVICES": "0,1"}, "4 and 5", 2)]
)
def test_a_job_that_could_use_other_jobs_gpus_gets_a_warning(tmp_path, variables, words, count):
    result = in_job(tree(tmp_path), "4,5", **variables)
    assert named(result) == [("gpu.count", "warn")]
    assert words in complaints(result)[0]["summary"]
    assert len(checked_gpus(result)) == count


@pytest.mark.slow
@pytest.mark.parametrize(("given", "expected"), [("0,1", [("gpu.idle", "fail")]), ("2,3", [])])
def test_on_a_partitioned_gpu_only_work_on_the_jobs_own_partitions_fails(tmp_path, given, expected):
    root = tree(tmp_path, "cpx", files=vram_in_use(0))
    (root / "sys/bus/pci/devices" / FIRST / "mem_info_vram_used").write_text(str(100 << 30))
    assert named(in_job(root, given, ROCR_VISIBLE_DEVICES=given)) == expected


@pytest.mark.slow
def test_a_uuid_picks_a_gpu_of_a_real_topology(tmp_path):
    result = in_job(unpack("kfd-mi300x-cpx", tmp_path), "8", ROCR_VISIBLE_DEVICES=f"GPU-{2472748907779728154:016x}")
    assert [(gpu["bdf"], len(gpu["partitions"])) for gpu in result["facts"]["gpus"]] == [("0000:27:00.0", 1)]


@pytest.mark.parametrize(("step", "slurmd", "expected"), [(65536, "unlimited", ["job"]), ("unlimited", 65536, [])])
def test_the_steps_memlock_limit_counts_and_slurmds_does_not(tmp_path, step, slurmd, expected):
    files = {"proc/self/limits": limits(step), "proc/9/comm": "slurmd", "proc/9/limits": limits(slurmd)}
    result = in_job(tree(tmp_path, files=files), "0", ROCR_VISIBLE_DEVICES="0")
    assert [finding["subject"] for finding in complaints(result)] == expected
    assert all("--propagate" in finding["fix"] for finding in complaints(result))


@pytest.mark.parametrize(("root", "on_node", "inside"), [("/", True, True), ("/", False, False), ("/x", True, False)])
def test_only_a_process_that_slurmd_started_is_in_a_job(root, on_node, inside):
    env = {"SLURM_JOB_ID": "7", "HF_TOKEN": "secret", **({"SLURMD_NODENAME": "n"} if on_node else {})}
    with mock.patch.dict(os.environ, env, clear=True):
        assert Reader(root, 0).job("") == ({"SLURM_JOB_ID": "7"} if inside else None)


def test_kernels_that_ran_on_another_jobs_gpu_do_not_pass():
    record = healthy(KEYS[:2], env={"ROCR_VISIBLE_DEVICES": "0,1"})
    record.gpus[0].update(hidden=True, partitions=[])
    (finding,) = suite.suite.run(record, only=["torch.build"])
    assert (finding["status"], KEYS[0] in finding["summary"]) == ("fail", True)


def test_in_a_pod_the_nodes_mounts_are_checked_and_not_the_pods(tmp_path):
    root = tree(tmp_path)
    (root / "proc/1").mkdir()
    shutil.move(root / "proc/mounts", root / "proc/1")
    (root / "proc/mounts").write_text("shm /dev/shm tmpfs rw,size=65536k 0 0\n")
    assert complaints(in_job(root, "")) == []


def test_the_user_behind_doas_is_found():
    with mock.patch.dict(os.environ, {"DOAS_USER": "ada"}, clear=True), mock.patch("os.geteuid", return_value=0):
        assert Reader("/", 0).invoker("") == accounts.connecting_user() == "ada"


@pytest.mark.parametrize(("hidden", "verdict"), [(6, "pass"), (0, "fail")])
def test_the_bandwidth_floor_of_a_whole_node_does_not_apply_to_a_jobs_share(run, hidden, verdict):  # noqa: F811
    node = gpus(2) + [{**gpu, "partitions": [], "hidden": True} for gpu in gpus(8)[2 : 2 + hidden]]
    assert run(node, busbw=50, expect={"all_reduce_gb_s": 350})["verdict"] == verdict


def test_gpus_that_are_listed_but_cannot_be_opened_are_not_checked(tmp_path):
    real = Reader.device

    def device(reader, path):
        return {**real(reader, path), "mine": path in ("dev/kfd", "dev/dri/renderD135")}

    with mock.patch.object(Reader, "device", device):
        result = in_job(tree(tmp_path, files=vram_in_use(0)), "7", ROCR_VISIBLE_DEVICES="0")
    assert (complaints(result), checked_gpus(result)) == ([], [LAST])


@pytest.mark.parametrize(("only", "given", "status"), [([0, 1], "0,1", "warn"), ([6], "6,7", "fail")])
def test_the_fleet_fails_a_node_for_a_lost_gpu_only_if_it_was_the_jobs(tmp_path, only, given, status):
    whole = in_job(tree(tmp_path / "whole", only=[0, 1]), "0,1")
    short = in_job(tree(tmp_path / "short", "gpu_off_bus", only=only), given)
    found = fleet.blamed(fleet.report([whole, whole, short]), "gpu.count")
    assert [finding["status"] for finding in found["n3"] if "similar nodes" in finding["summary"]] == [status]
