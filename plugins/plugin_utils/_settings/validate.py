"""The rules of the role validate, and the arguments of its stages."""

import datetime
import os
import re
import time
from collections.abc import Mapping
from typing import Any

from ...module_utils._base.errors import InputError, suggest
from ...module_utils._base.findings import matches
from ...module_utils._containers.engines import check_can_run
from ...module_utils._measure.kernels.request import TORCH_IMAGES
from ...module_utils._node import site_checks
from ...module_utils._node.inspect import check_patterns
from .._gate.fleet import baseline
from .._ledger.counters import former_place
from .._ledger.folder import of_the_site, place
from .._run.paths import beside_inventory, check_folder, check_writable
from .._run.store import check_once
from .check_ids import ALL, SUITES
from .values import host_names

WAIVER_KEYS = ("check", "hosts", "host", "subject", "reason", "until")
KERNEL_SETUP_S = 120  # to read the node before and after the kernels, and to start and remove their container
EXAMPLE = "{check: pcie.link, hosts: [node03], reason: riser on order, until: 2027-01-31}"


def check(settings: dict[str, Any]) -> None:
    _check_ids(settings["validate_skip"], "validate_skip")
    _check_ids(list(settings["validate_severity"]), "validate_severity")
    for check_id, severity in settings["validate_severity"].items():
        if severity not in ("warn", "fail"):
            raise InputError(f"validate_severity gives {check_id} {severity!r}. Use warn or fail, or validate_skip.")
    settings["validate_waivers"] = [_waiver(entry) for entry in settings["validate_waivers"]]
    if settings["validate_python"] and settings["validate_image"]:
        raise InputError("validate_python and validate_image are both set. Keep the one that your jobs use.")
    reports = check_writable(settings["rocm_report_dir"] or "reports", "rocm_report_dir")
    settings["rocm_report_dir"] = settings["rocm_report_dir"] and reports
    given = settings["validate_history_dir"]
    # An unwritable ledger does not stop the gate, which then reports that it stored nothing.
    settings["validate_history_dir"] = check_folder(place(given), "validate_history_dir") if given else place(None)
    settings["__site_ledger"] = settings["validate_history_dir"] if given else of_the_site()
    settings["__upgrade_dir"] = settings["validate_history_dir"] if given else former_place(reports)
    settings["validate_mended"] = host_names(settings["validate_mended"], "validate_mended")
    settings["validate_commands"] = site_checks.parse(settings["validate_commands"], "validate_commands")
    _baseline(settings)
    settings["__started"] = time.time()
    kernels = settings["validate_kernel_timeout"] + KERNEL_SETUP_S
    settings["__kernel_deadline"] = kernels + settings["validate_connect_timeout"]
    settings["__node"] = _node_arguments(settings)
    settings["__skip"] = {
        module: [check_id for check_id in SUITES[module].ids if matches(check_id, settings["validate_skip"])]
        for module in ("node_check", "gpu_verify", "rdma_check", "rccl_test", "fabric")
    }
    settings["__on_cpu"] = on_cpu = any(device.startswith("cpu") for device in settings["validate_devices"])
    if on_cpu and settings["validate_backend"] == "native":
        raise InputError("validate_backend=native runs only on GPUs. Unset it, or take cpu out of validate_devices.")
    settings["__image"], settings["__try_images"] = _kernel_images(settings)
    settings["__skips_fabric"] = settings["__skip"]["fabric"] == SUITES["fabric"].ids
    settings["__run_rccl"] = not on_cpu and settings["__skip"]["rccl_test"] != SUITES["rccl_test"].ids


def _baseline(settings: dict[str, Any]) -> None:
    if not settings["validate_baseline"]:
        if settings["validate_save_baseline"]:
            raise InputError("validate_save_baseline is set, and validate_baseline is not. Name the file to write.")
        return
    saves = settings["validate_save_baseline"]
    path = beside_inventory(settings, settings["validate_baseline"], "validate_baseline" if saves else "")
    if not saves and not os.path.exists(path):
        raise InputError(f"validate_baseline {path} does not exist. Run once with validate_save_baseline=true.")
    check_once(path, baseline.read)
    settings["validate_baseline"] = path


def _check_ids(patterns: list[str], name: str) -> None:
    # Another group of hosts may have the site's check that a pattern names.
    check_patterns([pattern for pattern in patterns if not pattern.startswith(site_checks.PREFIX)], ALL, name)
    if "host.reachable" in patterns:
        raise InputError(f"{name} names host.reachable, but an unreachable host is never fit. Leave it out with -l.")


def _waiver(entry: Mapping[str, Any]) -> dict[str, Any]:
    for key in entry:
        if key not in WAIVER_KEYS:
            raise InputError(f"validate_waivers has the unknown key {key!r}. {suggest(key, WAIVER_KEYS)}")
    for key in ("check", "reason", "until"):
        if not str(entry.get(key) or "").strip():
            raise InputError(f"validate_waivers has an entry with no {key}: {entry!r}. Write {EXAMPLE}.")
    _check_ids([str(entry["check"])], "validate_waivers")
    try:
        until = datetime.datetime.strptime(str(entry["until"]).strip()[:10], "%Y-%m-%d").date().isoformat()
    except ValueError:
        raise InputError(f"validate_waivers has the date {entry['until']!r}. Write it as 2027-01-31.") from None
    subject, hosts = entry.get("subject"), entry.get("hosts") or entry.get("host") or []
    if subject is not None and not isinstance(subject, str):
        raise InputError(f"validate_waivers has the subject {subject!r}. Put it in quotes: YAML read it as a number.")
    return {
        "check": str(entry["check"]),
        "hosts": host_names(hosts, "validate_waivers"),
        "subject": subject,
        "reason": str(entry["reason"]),
        "until": until,
    }


def _node_arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What node_check and support_bundle judge by."""
    oldest_docker = settings.get("container_engine_docker_min_version")
    return {
        "expect": {"docker_version": oldest_docker, **settings["rocm_expect"]},
        "users": settings["rocm_users"] or [],
        "images": settings.get("__pinned_images", []),
    }


def _kernel_images(settings: Mapping[str, Any]) -> tuple[str | None, list[str]]:
    """The image to run the kernels in.

    If there is none, also images to probe, which may have PyTorch despite their names.
    """
    if settings["validate_image"]:
        check_can_run(settings["rocm_container_engine"], settings["validate_image"], "validate_image")
    if settings["validate_image"] or settings["validate_python"] or settings["validate_backend"] == "native":
        return settings["validate_image"], []
    image = next((name for name in settings["rocm_images"] if re.search(TORCH_IMAGES, name)), None)
    return image, [] if image else settings["rocm_images"][:1]
