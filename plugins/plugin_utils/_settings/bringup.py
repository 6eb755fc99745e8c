"""The readers and rules of the roles that set a node up."""

import posixpath
import re
from collections.abc import Collection
from functools import partial
from typing import Any, Callable

from ...module_utils._base.errors import InputError
from ...module_utils._bringup import access, azure, driver_load, driver_plan, isolation, partition, rdma, sdk
from ...module_utils._bringup.amd_repository import Access
from ...module_utils._bringup.qos import site
from ...module_utils._bringup.survey import refuse
from ...module_utils._bringup.tuning import targets
from ...module_utils._catalog import compatibility, software
from ...module_utils._catalog.engines import FILE_FORMATS
from ...module_utils._catalog.gpus import COMPUTE_MODES, MEMORY_MODES
from ...module_utils._measure.fabric import environment, request
from ...module_utils._node import expectations
from ...module_utils._slurm.drain import read_share
from ...module_utils._slurm.standalone.install import check_path
from ...module_utils._slurm.standalone.settings import DEFAULTS
from ...module_utils._system import source
from ...module_utils._system.repository import read_fingerprint


def _data_root(path: str, name: str) -> str:
    if not re.fullmatch(r"/[\w./+@-]+", path) or not posixpath.normpath(path).strip("/"):
        raise InputError(f"{name} is {path!r}. Give an absolute path with no spaces, such as /data/containers.")
    return posixpath.normpath(path)


def _mode(known: Collection[str], given: str, name: str) -> str | None:
    mode = given.strip().upper() or None
    if mode and mode not in known:
        raise InputError(f"{name} is {given!r}. Use one of {', '.join(known)}.")
    return mode


READERS: dict[str, Callable[[Any, str], Any]] = {
    "rocm_expect": expectations.parse,
    "amdgpu_driver_parameters": driver_load.read_options,
    "container_engine_docker_min_version": partial(expectations.read, expectations.version),
    "container_engine_podman_min_version": partial(expectations.read, expectations.version),
    "container_engine_data_root": _data_root,
    "container_engine_docker_key_fingerprint": read_fingerprint,
    "fabric_env": environment.overrides,
    "fabric_qos": site.read,
    "gpu_isolation_gpus": lambda gpus, name: gpus and isolation.read_gpus(gpus, name),
    "gpu_partition_compute": partial(_mode, COMPUTE_MODES),
    "gpu_partition_memory": partial(_mode, MEMORY_MODES),
    "host_tuning_kernel_parameters": targets.read_parameters,
    "host_tuning_sysctls": targets.read_sysctls,
    "host_tuning_cpu_governor": lambda governor, _name: governor.lower(),
    "rdma_memlock": rdma.read_memlock,
    "slurm_gpu_drain_share": read_share,
}


def _amdgpu_driver(settings: dict[str, Any]) -> None:
    name = "amdgpu_driver_version"
    settings[name] = driver_plan.read_version(settings[name], settings["amdgpu_driver_source"], name)
    Access.read("amdgpu_driver", settings, "amdgpu_driver_")


def _azure_gpu(settings: dict[str, Any]) -> None:
    azure.read_url(settings["azure_gpu_metadata_url"], "azure_gpu_metadata_url")


def _rocm_sdk(settings: dict[str, Any]) -> None:
    wanted = sdk.read_versions(settings["rocm_sdk_version"], settings["rocm_sdk_extra_versions"], "rocm_sdk_")
    settings.update(rocm_sdk_version=wanted[0] if wanted else None, rocm_sdk_extra_versions=wanted[1:])
    Access.read("rocm_sdk", settings, "rocm_sdk_")
    driver = software.driver_of_release(settings.get("amdgpu_driver_version") or "")
    allowed = settings["rocm_sdk_allow_unsupported"] or settings.get("amdgpu_driver_allow_unsupported")
    refuse((each for release in wanted for each in compatibility.pair(driver, release)), "rocm_sdk", bool(allowed))


def _container_engine(settings: dict[str, Any]) -> None:
    if not re.fullmatch(r"(https?|file)://[^\s@#]+", settings["container_engine_docker_repository"]):
        raise InputError(
            "container_engine_docker_repository must be a URL such as https://download.docker.com/linux, with no login."
        )
    if settings["container_engine_data_root"] and settings["rocm_container_engine"] in FILE_FORMATS:
        raise InputError(
            f"container_engine_data_root is set, and {settings['rocm_container_engine']} has no data root. Set "
            "rocm_image_dir to the folder for its image files instead."
        )
    if "data-root" in settings["container_engine_docker_settings"]:
        raise InputError(
            "container_engine_docker_settings has data-root. Set container_engine_data_root, which checks that no "
            "image is left behind."
        )


def _fabric(settings: dict[str, Any]) -> None:
    request.check(settings, prefix="fabric_")
    classes, stated = settings["fabric_qos"], settings["fabric_env"].get("NCCL_IB_TC")
    if classes and stated and stated not in [str(4 * classes["dscp"] + ecn) for ecn in range(4)]:
        raise InputError(
            f"fabric_env has NCCL_IB_TC={stated}, and the DSCP of fabric_qos is the class {4 * classes['dscp']}. "
            "Remove it from fabric_env."
        )


def _gpu_access(settings: dict[str, Any]) -> None:
    if settings["gpu_access_state"] == "present":
        access.check_revoked(settings["gpu_access_revoke"], settings["rocm_users"] or [])


def _gpu_partition(settings: dict[str, Any]) -> None:
    modes = {kind: settings[f"gpu_partition_{kind}"] for kind in ("compute", "memory")}
    partition.check_pair(**modes)
    for kind, mode in modes.items():
        expected = settings["rocm_expect"].get(f"{kind}_partition")
        if mode and expected and mode != expected:
            raise InputError(
                f"gpu_partition_{kind} is {mode}, and rocm_expect.{kind}_partition is {expected}, so the node would "
                "fail validation. Make them the same."
            )
    settings["__gpu_partition_asked"] = any(modes.values()) or settings["gpu_partition_state"] == "absent"


def _slurm_gpu(settings: dict[str, Any]) -> None:
    for name in ("slurm_gpu_conf_dir", "slurm_gpu_metrics_dir", "slurm_gpu_scontrol"):
        if settings[name]:
            check_path(settings[name], name)
    if "__node" in settings:  # the role validate was checked first
        own = {name: settings[name] for name in DEFAULTS if settings.get(name) is not None}
        expect = {key: value for key, value in settings["__node"]["expect"].items() if value is not None}
        settings["__node_check"] = {
            **own,
            "rocm_expect": expect,
            "inventory": settings["__inventory"],
            "validate_history_dir": settings["__site_ledger"],
        }


RULES: dict[str, Callable[[dict[str, Any]], None]] = {
    "amdgpu_driver": _amdgpu_driver,
    "azure_gpu": _azure_gpu,
    "container_engine": _container_engine,
    "fabric": _fabric,
    "gpu_access": _gpu_access,
    "gpu_partition": _gpu_partition,
    "rdma": partial(source.check, prefix="rdma_perftest_"),
    "rocm_sdk": _rocm_sdk,
    "slurm_gpu": _slurm_gpu,
}
