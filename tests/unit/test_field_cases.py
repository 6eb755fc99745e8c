"""Lines from public reports, and whole logs of healthy machines. A model labelled the expected answers."""

import gzip
import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.kernel_log import parse_kernel_log
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rocm_smi import parse_rocm_smi
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rvs import parse_rvs
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.explain import explain

from tests.support.captures import capture, field_case
from tests.support.noise import WRAPS
from tests.support.pasted import diagnose_text

READERS = {
    "explain": (explain, lambda each: f"{each['id']} {each['severity']}"),
    "parse_kernel_log": (parse_kernel_log, lambda each: f"{each['kind']} {each['severity']} {each['bdf']}"),
    "parse_rocm_smi": (parse_rocm_smi, lambda each: f"{each['model']} {len(each['partitions'])} {each['bdf']}"),
    "parse_rvs": (
        lambda text: [parse_rvs(text)],
        lambda log: f"{'complete' if log['complete'] else 'cut off'}, {len(log['actions'])} actions",
    ),
    "diagnose": (lambda text: diagnose_text(text)["findings"], lambda each: f"{each['check']} {each['status']}"),
}
# The whole answer to each case.
ANSWERS = {
    "rccl-plugin-probe": [],
    "modprobe-in-container": [],
    "oomd-socket": ["kernel.log pass"],
    "probe-hides-timeout": ["collective_timeout fail"],
    "mi300x-one-bad-gpu": [
        "boot_failed fail 0000:5f:00.0",
        *(f"probe_failed fail 0000:{n}:00.0" for n in ("1b", "9d")),
    ],
    "mi210-no-bar-space": ["probe_failed fail 0000:c5:00.0"],
    "ipc-mode-legacy": ["peer_to_peer fail"],
    "ib-error-4": ["gpu_direct fail"],
    "apptainer-tensile": ["apptainer_rocblas fail"],
    "podman-keep-groups": ["kfd_denied fail"],
    "dkms-kernel-too-new": ["driver_too_old fail"],
    "unknown-symbol": ["module_failed fail None"],
    "smu-no-response-new": ["smu_timeout fail 0000:03:00.0"],
    "reset-tail-only": ["gpu_reset fail 0000:0c:00.0"],
    "atomic-ops-unsupported": ["no_atomics warn 0000:03:00.0"],
    "oversubscribed": ["oversubscribed warn None"],
    "rccl-over-tcp": ["over_tcp warn"],
    "kfd-enomem": ["kfd_broken fail"],
    "hsa-init-fails": ["runtime_start fail"],
    "queue-out-of-resources": ["queue_resources fail"],
    "selinux-memory-in-use": ["selinux fail"],
    "scratch-reclaim": ["scratch_reclaim fail"],
    "bnxt-kernel-abi": ["provider_mismatch fail"],
    "ray-rocr": ["ray_visibility fail"],
    "vllm-no-platform": ["vllm_no_platform fail"],
    "miopen-cache": ["miopen_cache fail"],
    "slurm-no-rsmi": ["slurm_no_rsmi fail"],
    "slurm-gres-count": ["slurm_gres_count fail"],
    "dkms-make-log": ["driver_too_old fail"],
    "rocm-smi-dead-gpu": ["gpu.count pass", "driver.loaded fail", "gpu.idle warn"],
    "rocm-smi-cpx-641": ["gpu.count pass"],
    "rocm-smi-60-subsystem-id": ["MI210 1 None"],
    "rocm-smi-series-is-id": ["MI210 1 None"],
    "rocm-smi-showhw": [f"MI300A 3 000{domain}:01:00.0" for domain in range(4)],
    "amd-smi-monitor": ["gpu.count pass", "gpu.idle warn"],
    "amd-smi-bad-pages": ["gpu.count pass"],
    "amd-smi-ecc-blocks": ["gpu.count pass", "gpu.ras fail"],
    "rvs-read-as-kernel-log": ["accept.rvs fail"],
    "ring-reset-recovered": ["ring_recovered warn 0000:c5:00.0"],
    "two-rank-zeros": ["rccl.correct fail"],
    "mi300x-umc-owner": ["uncorrectable_error fail 0000:9d:00.0"],
    "mori-no-peermem": ["rdma_registration fail"],
    "rccl-reverse-path": ["rccl_topology fail"],
    "mem-get-info-invalid": ["no_readings fail"],
    "stranded-vram": ["gpu.count pass", "gpu.idle warn"],
    "mi210-bad-bridge": ["psp_failed fail 0000:c7:00.0"],
    "aiter-baton": ["aiter_lock fail"],
    "rccl-721-two-radeons": ["no_atomics fail"],
    "no-gfx950-code": ["accept.transferbench fail", "job.error fail"],
    "amd-smi-xgmi-metric": ["gpu.count pass"],
    "mi300x-rom-alignment": ["kernel.log pass"],
    "rvs-line-after-table": ["complete, 9 actions"],
    "vllm-healthy": ["job.error pass"],
    "smu-no-response-old": ["smu_timeout fail 0000:04:00.0"],
    "slurm-gres-type": ["slurm_gres_type fail"],
    "rocm-smi-511c": ["gpu.count pass", "driver.loaded fail", "job.error fail"],
    "wrapped-watchdog": ["collective_timeout fail"],
}


def cases():
    listed = [case for name in ("cases.json", "open.json") for case in json.loads(field_case(name).read_text())]
    return {case["file"].removesuffix(".txt"): case for case in listed}


def test_every_case_has_an_answer():
    assert set(cases()) == set(ANSWERS)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_report_from_the_field_gets_the_right_answer(name):
    case = cases()[name]
    read, brief = READERS[case["reader"]]
    answer = read(field_case(case["file"]).read_bytes())
    assert list(map(brief, answer)) == ANSWERS[name]
    assert not case["one_of"] or any(words in str(answer) for words in case["one_of"])


def read_capture(name):
    data = capture(name).read_bytes()
    return diagnose_text(gzip.decompress(data) if name.endswith(".gz") else data)


@pytest.mark.parametrize(
    ("name", "gpus", "complaints"),
    [
        ("logs/healthy-boot-systemd-oomd.dmesg.gz", [], []),
        *(
            (f"logs/{name}.log.gz", [], [])
            for name in ("vllm-2-r9700", "mlperf-mi325x-2-nodes", "megatron-pyxis-8-nodes")
        ),
        ("logs/mi300x-boot-30h.dmesg.gz", [], []),
        ("logs/mi300x-2-nodes-nccl-info.log.gz", [], ["job.error warn"]),  # it did run over TCP
        ("logs/megatron-deepspeed.log.gz", [], ["job.error unknown"]),  # it exits with 1 as it saves its checkpoint
        ("rocm-smi/mi300x-cpx-rocm641.txt", [("MI300X", 8), ("MI300X", 1)], []),
        ("rocm-smi/mi300x-cpx-before-641.txt", [("MI300X", 8), ("MI300X", 1)], []),
        ("rocm-smi/mi300a-tpx-showhw.txt", [("MI300A", 3)] * 4, []),
        ("rocminfo/8-mi210.txt.gz", [("MI210", 1)] * 8, []),
        ("amd-smi/26-table-mi300x.txt", [("MI300X", 1)], []),
        ("amd-smi/2024-mi300x-list.txt", [(None, 1)] * 3, []),
        ("amd-smi/2024-mi300x-static.txt", [("MI300X", 1)], []),
        ("amd-smi/2024-mi300x-metric.txt", [(None, 1)], ["gpu.idle warn"]),
        ("amd-smi/2024-mi300x-monitor.txt", [(None, 1)] * 8, ["gpu.idle warn"]),
        ("amd-smi/2024-mi300x-process.txt", [(None, 1)] * 2, ["gpu.idle warn"] * 2),
        ("amd-smi/2024-mi300x-bad-pages.txt", [(None, 1)] * 2, []),
        ("amd-smi/ecc-blocks.txt", [(None, 1)], []),
        ("amd-smi/ecc-totals.txt", [(None, 1)], []),
    ],
)
def test_a_capture_of_a_healthy_machine_is_read_and_gives_no_failure(name, gpus, complaints):
    result = read_capture(name)
    assert [(gpu["model"], len(gpu["partitions"])) for gpu in result["gpus"]] == gpus
    assert [f"{f['check']} {f['status']}" for f in result["findings"] if f["status"] != "pass"] == complaints


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("rvs/gst-mi300x", "unknown"),  # it has no end
        ("rvs/mi355x-gst", "warn"),  # its target is 0
        ("rvs/mi355x-mem", "unknown"),  # the lines that would show a pass are left out
        *((f"rvs/mi355x-{module}", "pass") for module in ("babel", "pbqt", "pebb", "peqt")),
        ("transferbench/mi300x-a2a", "pass"),
        ("transferbench/mi300x-p2p", "pass"),
    ],
)
def test_a_passing_rvs_or_transferbench_log_is_recognised_and_does_not_fail(name, status):
    findings = read_capture(f"{name}.txt")["findings"]
    assert [(f["check"], f["status"]) for f in findings] == [(f"accept.{name.partition('/')[0]}", status)]


def test_the_log_of_a_server_with_one_bad_gpu_names_that_one_alone():
    findings = read_capture("logs/mi300x-8gpu-one-bad-hbm.dmesg.gz")["findings"]
    assert {f["subject"] for f in findings} == {"0000:9d:00.0", None}
    assert [f["subject"] for f in findings if f["action"] == "replace"] == [findings[0]["subject"]] == ["0000:9d:00.0"]
    assert "unknown" not in [f["status"] for f in findings]


@pytest.mark.parametrize("wrap", ["mail", "flowed", "reply"])
def test_a_reset_that_mail_has_wrapped_still_fails(wrap):
    findings = diagnose_text(WRAPS[wrap](field_case("reset-tail-only.txt").read_text(), 72))["findings"]
    assert [(f["status"], f["subject"]) for f in findings] == [("fail", "0000:0c:00.0")]


def test_a_program_with_no_code_for_the_gpu_is_not_the_nodes_fault():
    assert {f["blame"] for f in diagnose_text(field_case("no-gfx950-code.txt").read_text())["findings"]} == {"setup"}
