"""The explain filter, and the diagnosis of pasted text."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.errors.serving import SERVING_ERRORS
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.explain import explain
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.job_log import ERRORS as KNOWN
from hypothesis import given, settings

from tests.support.captures import capture
from tests.support.noise import LOG_LINES, noisy, variants
from tests.support.pasted import diagnose_text
from tests.support.tool_output import amd_smi_table, rocm_smi_table, rocminfo_agents

ERRORS = {
    "key_rejected": "modprobe: ERROR: could not insert 'amdgpu': Key was rejected by service",
    "driver_not_built": "modprobe: FATAL: Module amdgpu not found in directory /lib/modules/6.8.0-50-generic",
    "driver_not_loaded": "ROCk module is NOT loaded, possibly no GPU devices",
    "kfd_missing": "Unable to open /dev/kfd read-write: No such file or directory",
    "kfd_denied": "Unable to open /dev/kfd read-write: Permission denied",
    "keep_groups": "docker: Error response from daemon: Unable to find group keep-groups: no matching entries",
    "group_not_in_image": "Error response from daemon: Unable to find group render: no matching entries",
    "no_infiniband_device": 'error gathering device information: "/dev/infiniband": no such file or directory',
    "engine_denied": "permission denied while trying to connect to the Docker daemon at unix:///var/run/docker.sock",
    "rocm_not_on_path": "bash: rocminfo: command not found",
    "library_missing": "ImportError: libamdhip64.so.6: cannot open shared object file: No such file or directory",
    "wrong_torch": "AssertionError: Torch not compiled with CUDA enabled",
    "no_code_for_gpu": '"hipErrorNoBinaryForGpu: Unable to find code object for all current devices!"',
    "no_atomics": "RuntimeError: HIP error: the operation cannot be performed in the present state",
    "iommu": 'NCCL WARN Missing "iommu=pt" from kernel command line which can lead to system instablity or hang!',
    "device_index": "RuntimeError: HIP error: invalid device ordinal",
    "no_gpu": "RuntimeError: No HIP GPUs are available",
    "locked_memory": "NCCL WARN Call to ibv_create_cq failed with error Cannot allocate memory",
    "rdma_registration": "NCCL WARN Call to ibv_reg_mr failed",
    "ipc_removed": "RuntimeError: could not unlink the shared memory file /torch_7_1 : No such file or directory (2)",
    "shared_memory": "NCCL WARN Error while creating shared memory segment /dev/shm/nccl-Ab12 (size 9637888)",
    "disk_quota": "OSError: [Errno 122] Disk quota exceeded: '/shared/ann/ckpt.pt'",
    "disk_full": "OSError: [Errno 28] No space left on device",
    "host_out_of_memory": "slurmstepd: error: Detected 1 oom_kill event in StepId=81.0.",
    "gpu_out_of_memory": "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB.",
    "gated_model": "huggingface_hub.errors.GatedRepoError: 401 Client Error.",
    "ecc": "HW Exception by GPU node-2 (Agent handle: 0x55d0) reason :ECC",
    "gpu_hang": "HW Exception by GPU node-2 (Agent handle: 0x55d0ecc0) reason :GPU Hang",
    "bad_pointer": "Memory access fault by GPU node-4 (Agent handle: 0x55d0) on address 0x7f00. Reason: Unknown.",
    "wrong_sums": "# Out of bounds values : 12 FAILED",
    "peer_to_peer": "NCCL WARN hipIpcGetMemHandle failed : invalid argument",
    "socket_interface": "NCCL WARN Bootstrap : no socket interface found",
    "rdma_path": "NCCL WARN NET/IB : Got completion from peer 10.0.0.2<4711> with error 12, opcode 0, len 0",
    "port_in_use": "The server socket has failed to listen on [::]:29500 (errno: 98 - Address already in use).",
    "rendezvous": "DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 clients joined.",
    "job_pending": "81  mi355x  train  ada PD  0:00  2 (Resources)",
    "mfu_over_100": "WARNING - Peak flops undefined for: AMD Radeon Graphics, fallback to A100",
    "collective_timeout": "[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE)",
    "driver_too_old": "Error! Bad return status for module build on kernel: 6.17.0-5-generic (x86_64)",
    "headers_missing": "Error! Your kernel headers for kernel 6.8.0-50-generic cannot be found at /lib/modules/x/build",
    "kfd_broken": "Unable to open /dev/kfd read-write: Bad address",
    "selinux": 'avc:  denied  { map } for  pid=7 comm="python3" path="/dev/kfd" dev="devtmpfs"',
    "slurm_no_rsmi": "slurmd: error: Configured with rsmi, but rsmi isn't enabled during the build.",
    "slurm_gres_count": "error: Setting node n1 state to INVAL with reason:gres/gpu:mi300x count too low (7 < 8)",
    "slurm_gres_file": "slurmd: fatal: can't stat gres.conf file /dev/dri/renderD136: No such file or directory",
    "slurm_gres_request": "srun: error: Unable to allocate resources: Invalid generic resource (gres) specification",
    "library_mismatch": "ImportError: /opt/rocm/lib/libamdhip64.so.6: undefined symbol: hsa_amd_enable_logging",
    "apptainer_rocblas": "rocBLAS error: Cannot read /.singularity.d/libs/rocblas/library/TensileLibrary.dat: No such",
    "gpu_too_new": "HSA_OVERRIDE_GFX_VERSION 942 is invalid",
    "blas_no_solution": "rocBLAS error: No Tensile solution found for { a_type: f16_r, M: 8 }",
    "numa_balancing": "NCCL WARN NUMA auto balancing enabled which can lead to variability in the RCCL performance!",
    "scratch_reclaim": "NCCL WARN HSA_NO_SCRATCH_RECLAIM=1 must be set to avoid performance degradation",
    "ray_visibility": "RuntimeError: Please use HIP_VISIBLE_DEVICES instead of ROCR_VISIBLE_DEVICES",
    "runtime_start": ":1:rocdevice.cpp :471 : 1 us: hsa_init failed with 1008",
    "queue_resources": "Callback: Queue 0x7f00 aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: The runtime",
    "kernel_too_large": "RuntimeError: HIP error: too many resources requested for launch",
    "miopen_cache": "MIOpen Error: sqlite_db.cpp:220: Timeout while waiting for Database: /home/a/.config/miopen/x.udb",
    "kernel_trap": "Queue 0x7f00 aborting with error : HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation resulted in a",
    "launch_failure": "RuntimeError: HIP error: unspecified launch failure",
    "rvs_failed": "[RESULT] [1102657.372824] [iet-620W-1K-rand-dgemm] [GPU:: 29122] pass: FALSE",
    "provider_mismatch": "libibverbs: Warning: no userspace device-specific driver found for uverbs0",
    "over_tcp": "n1:7:9 [1] NCCL INFO Channel 03/0 : 8[5000] -> 1[26000] [receive] via NET/Socket/0",
    "rdma_unopened": "NCCL WARN NET/IB : Unable to open device ionic_0",
    "gpu_direct": "NCCL WARN NET/IB : Got completion from peer 10.0.0.2<4711> with status=4 opcode=0 len=0",
    "port_down": "NCCL WARN NET/IB : mlx5_3:1 Got async event : port error",
    "rdma_layers": "NCCL WARN NET/IB : Can't merge net devices with different link_layer. i=0",
    "rdma_completion": "NCCL WARN NET/IB : Got completion from peer 10.0.0.2<4711> with status=5 opcode=0 len=0",
    "ranks_disagree": "NCCL WARN Bootstrap Root : rank 3 of 16 ranks has already checked in",
    "peer_gone": "NCCL WARN socketProgress: Connection closed by remote peer node02<41234>",
    "rccl_topology": "NCCL WARN Failed to find reverse path from remNode 0/200000 nlinks 3 to node 0/700000",
    "module_missing": "ModuleNotFoundError: No module named 'flash_attn'",
    "kernel_module_missing": "modprobe: FATAL: Module ib_umad not found in directory /lib/modules/6.8.0-50-generic",
    "no_readings": "amdsmi.amdsmi_exception.AmdSmiLibraryException: Error code: 2 | AMDSMI_STATUS_NOT_SUPPORTED",
    "aiter_lock": "[aiter] waiting for baton release at /tmp/a.lock\nINFO No available shared memory broadcast block",
    "killed": "run.sh: line 7: 4711 Killed python3 train.py",
    "crashed": "Fatal Python error: Segmentation fault",
    "slurm_node_failure": "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-05T10:00:00 DUE TO NODE FAILURE ***",
    "slurm_time_limit": "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-05T10:00:00 DUE TO TIME LIMIT ***",
    "slurm_preempted": "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-05T10:00:00 DUE TO PREEMPTION ***",
    "slurm_prolog": "srun: error: Prolog failure on node n3",
    "slurm_gres_type": "slurmd: warning: The following autodetected GPUs are being ignored:",
    "rccl": "DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:1970, unhandled system error",
}
RESET = "[  812.000001] amdgpu 0000:05:00.0: amdgpu: GPU reset begin!\n"


def ids(text):
    return [explanation["id"] for explanation in explain(text)]


def complaints(text, **expect):
    return [(f["check"], f["status"]) for f in diagnose_text(text, expect)["findings"] if f["status"] != "pass"]


@pytest.mark.parametrize("error", [error for error in KNOWN if error not in SERVING_ERRORS], ids=lambda error: error.id)
def test_each_sample_error_matches_only_its_own_explanation(error):
    assert all(wording == wording.lower() for wording in error.wordings)
    found = {tuple(ids(data)) for _noise, data in variants(ERRORS[error.id])}
    assert found == ({(error.id,), ()} if error.unless else {(error.id,)})  # some noise shows a running job


def test_only_node_errors_blame_the_node_and_only_ecc_asks_for_a_reboot_or_replacement():
    found = [each for text in ERRORS.values() for each in explain(text)]
    assert {each["id"] for each in found if each["action"] in ("replace", "reboot")} == {"ecc"}
    assert {error.id for error in KNOWN if error.blame == "node"} == {
        *("ecc", "gpu_hang", "port_down", "rvs_failed", "kfd_broken", "no_atomics", "gpu_direct", "iommu"),
        *("numa_balancing", "key_rejected", "driver_too_old", "headers_missing", "driver_not_built"),
        *("driver_not_loaded", "slurm_node_failure", "slurm_prolog"),
    }


def test_a_healthy_log_has_nothing_to_explain():
    healthy = [*LOG_LINES, "NCCL INFO NET/IB : No device found.", "$ grep 'HIP out of memory' train.log", "loss: 2.1"]
    assert explain("\n".join(healthy)) == []


def test_a_cause_silences_its_vague_effects_and_a_warning_does_not():
    assert ids(f"{ERRORS['rccl']}\n{ERRORS['locked_memory']}") == ["locked_memory"]
    assert ids(f"{ERRORS['rccl']}\n{ERRORS['iommu']}") == ["iommu", "rccl"]


@pytest.mark.parametrize("other", ["gated_model", "library_missing", "job_pending", "over_tcp"])
def test_a_cause_hides_only_its_own_effects(other):
    assert set(ids(f"{ERRORS[other]}\n{ERRORS['collective_timeout']}")) == {other, "collective_timeout"}
    assert ids(f"{ERRORS['ecc']}\n{ERRORS['collective_timeout']}") == ["ecc"]


def test_every_error_has_a_source_and_real_causes():
    assert all(error.source for error in KNOWN)
    assert {cause for error in KNOWN for cause in error.effect_of} <= {error.id for error in KNOWN}


@pytest.mark.parametrize(
    ("reason", "meaning"),
    [("Page not present", "bad_pointer"), ("DRAM ECC failure", "ecc"), ("Generic hang recovery", "gpu_hang")],
)
def test_the_reason_of_a_memory_fault_tells_the_program_from_the_gpu(reason, meaning):
    assert ids(ERRORS["bad_pointer"].replace("Unknown", reason)) == [meaning]


def test_the_kernels_errors_are_explained_first():
    assert ids(f"{ERRORS['no_gpu']}\nkfd kfd: skipped device 1002:67ef, PCI rejects atomics") == [
        "atomics_rejected",
        "no_gpu",
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("amd-smi/mi300a-static.txt", []),
        ("rocminfo/mi300x.txt", []),
        ("rocm-smi/mi300x-all.txt", []),
        ("rocm-smi/mi100_rocm571.json", []),
        ("rocm-smi/mi355x-concise.txt", [("gpu.idle", "warn")]),
        ("rccl-tests/mi350x-all_reduce.txt", []),
        ("perftest/ib_loopback_8M_size.txt", [("rdma.bandwidth", "unknown")]),
    ],
)
def test_captures_are_recognised_and_raise_no_alarm(name, expected):
    data = capture(name).read_bytes()
    assert diagnose_text(data)["kinds"] == [name.split("/")[0]]
    assert complaints(data) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (amd_smi_table(8), []),
        (amd_smi_table(7), [("gpu.count", "warn")]),
        (amd_smi_table(8, uncorrectable=2), [("gpu.ras", "fail")]),
        (amd_smi_table(8, celsius=104), [("gpu.thermal", "fail")]),
        (amd_smi_table(8, celsius=92), [("gpu.thermal", "warn")]),
        (amd_smi_table(8).replace(" 285/", " 46111/", 1), [("gpu.idle", "warn")]),
        (amd_smi_table(8).replace("/750 W", "/500 W", 1), [("gpu.power", "fail")]),
        (amd_smi_table(8).replace("43 °C", "N/A", 1), [("driver.loaded", "fail")]),
        ("".join(f"GPU: {n}\nDEVICE_ID: 0x74a1\n" + "TEMPERATURE:\nHOTSPOT: 40 C\n" * (n < 6) for n in range(8)), []),
        (amd_smi_table(8, busy=99), [("gpu.idle", "warn")]),
        (amd_smi_table(2) + rocm_smi_table([0, 1, 0, 1]), []),
        (amd_smi_table(2) + rocminfo_agents([(256, 304, 1024)]), [("rocm.runtime", "fail")]),
        (rocminfo_agents([]), [("gpu.count", "fail")]),
        ("[    1.000000] usb 1-1: new device", []),
        (RESET, [("kernel.log", "fail")]),
        (RESET + '[{"gpu": 0, "asic": {', [("gpu.count", "unknown"), ("kernel.log", "fail")]),
        (ERRORS["key_rejected"], [("kernel.log", "fail")]),
        (ERRORS["no_code_for_gpu"], [("job.error", "fail")]),
        (ERRORS["wrong_sums"], [("rccl.correct", "fail")]),
        (amd_smi_table(8) + "Traceback (most recent call last):\nKeyError: 'x'", [("job.error", "unknown")]),
    ],
)
def test_pasted_text_gives_the_expected_findings(text, expected):
    assert complaints(text) == expected


def test_a_stated_gpu_count_is_checked():
    assert complaints(amd_smi_table(4), gpus=8) == [("gpu.count", "fail")]
    assert complaints(amd_smi_table(7), gpus=7) == []


MIXED = amd_smi_table(8) + RESET + ERRORS["gpu_hang"]


@settings(max_examples=20)
@given(noisy(MIXED))
def test_noise_does_not_change_the_diagnosis_of_a_mixed_paste(data):
    result, clean = diagnose_text(data), diagnose_text(MIXED)
    for job_error in (result["findings"][-1], clean["findings"][-1]):  # some of the noise gives a time or a rank
        job_error.update(where=job_error["where"]["gpu"], summary=job_error["summary"].partition("Where")[0])
    assert result == clean
    assert (result["kinds"], len(result["gpus"])) == (["amd-smi", "kernel log", "job output"], 8)


@pytest.mark.parametrize("data", ["", " \n", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1\2"])
def test_empty_or_binary_input_is_refused(data):
    with pytest.raises(InputError, match="Pass a log"):
        diagnose_text(data)


@pytest.mark.parametrize(
    ("gpus", "states", "failures"), [(8, "U U U U U U D X", 8), (8, "U U U U U U U X", 0), (4, "U U X X", 0)]
)
def test_eight_gpus_of_no_named_model_need_seven_links_each(gpus, states, failures):
    rows = "".join(f"GPU{n}   0000:{n}5:00.0   {states}\n" for n in range(gpus))
    findings = diagnose_text(f"XGMI LINK STATUS:\n{rows}")["findings"]
    assert [(each["check"], each["status"]) for each in findings[1:]] == [("xgmi.links", "fail")] * failures
