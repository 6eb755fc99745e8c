"""Run one stage of a validation on one host, and store its result for the report."""

from collections.abc import Mapping
from typing import Any, cast

from ..module_utils._base.findings import ok, verdict
from ..module_utils._node import policy, site_checks
from ..plugin_utils._gate.gather import STAGES, VALIDATIONS
from ..plugin_utils._gate.report.run import StageResult
from ..plugin_utils._run.actions import ControllerAction, attempt, those_set
from ..plugin_utils._run.history import HistoryAction
from ..plugin_utils._run.store import SETTINGS, Store

SKIPPED = {"skipped": True}
FOR_ANSIBLE = ("failed", "unreachable", "msg", "verdict", "ansible_facts", "warnings", "deprecations")
RDMA_S = 900  # were every path of 8 to hang on one adapter, in both ways and again alone
RCCL_OPTIONS = ("binary", "prefix", "collective", "factor", "gpus", "timeout", "env")


class ActionModule(ControllerAction, HistoryAction):
    _requires_connection = True

    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        self.variables, host, stage = variables, variables["inventory_hostname"], arguments["stage"]
        store = VALIDATIONS.current(host)
        self.settings = store.get(SETTINGS, host) or {}
        self.facts = (store.get(STAGES["node"], host) or {}).get("facts") or {}
        self.kernels = store.get(STAGES["kernels"], host) or {}
        steps = {
            "node": lambda: self._spare(store, host, self._read()),
            "kernels": lambda: self._kernels(arguments["workspaces"]),
            "kernels_again": lambda: self._kernels_again() if host in arguments["slow"] else SKIPPED,
            "rdma": self._rdma,
            "rccl": self._rccl,
            "fabric": lambda: arguments["result"],
        }
        result = steps[stage]() if stage == "node" or self.settings["rocm_level"] != "quick" else SKIPPED
        kept = {key: value for key, value in result.items() if key not in ("warnings", "deprecations", "exception")}
        store.put(STAGES[stage], host, cast(StageResult, kept))
        shown = {key: result[key] for key in FOR_ANSIBLE if key in result and stage != "fabric"}
        return {**shown, "facts": self.facts, "place": self._place()} if stage == "rccl" else shown

    def _read(self) -> dict[str, Any]:
        settings = self.settings
        commands = site_checks.unskipped(settings["validate_commands"], settings["validate_skip"])
        arguments = {
            **settings["__node"],
            "root": settings["rocm_root"],
            "engine": settings["rocm_container_engine"],
            "skip": settings["__skip"]["node_check"],
            "timeout": settings["validate_read_timeout"],
            "history_dir": settings["validate_history_dir"],
            "commands": commands,
        }
        seconds = settings["validate_read_timeout"] + settings["validate_connect_timeout"]
        seconds += 2 * max((entry["timeout"] for entry in commands), default=0)  # a stale login is read again
        return attempt(seconds, self.check_node, those_set(arguments), self.variables)

    def _spare(self, store: Store, host: str, result: dict[str, Any]) -> dict[str, Any]:
        """Under validate_busy=quick, a working node is not loaded, and its work is no finding."""
        if self.settings["validate_busy"] != "quick" or "facts" not in result or not policy.is_busy(result):
            return result
        store.put(SETTINGS, host, {**self.settings, "rocm_level": "quick"})
        findings = [
            {**ok(f["subject"], f["summary"]), "check": f["check"]} if f["check"] == "gpu.idle" else f
            for f in result["findings"]
        ]
        return {**result, "findings": findings, "verdict": verdict(findings)}

    def _has_gpus(self) -> bool:
        return any(gpu["partitions"] for gpu in self.facts.get("gpus", ())) and not self.facts["stalled"]

    def _image(self) -> str:
        """The kernels' image, by the name under which the node holds it."""
        name = self.settings["__image"] or next(iter(self.settings["__try_images"]), "")
        images = (self.facts.get("engine") or {}).get("images") or ()
        return next((image["held_as"] for image in images if image["name"] == name and image["held_as"]), name)

    def _place(self) -> Mapping[str, str]:
        """Where the kernels are to run. The later stages run where they did."""
        return self.kernels.get("ran_with") or {
            "backend": self.settings["validate_backend"],
            "python": self.settings["validate_python"] or "",
            "image": self._image() if self.settings["__image"] else "",
        }

    def _verify(self, skip: list[str], **more: Any) -> dict[str, Any]:
        settings = self.settings
        arguments = {
            **self._place(),
            "engine": settings["rocm_container_engine"],
            "devices": settings["validate_devices"],
            "timeout": settings["validate_kernel_timeout"],
            "skip": settings["__skip"]["gpu_verify"] + skip,
            **more,
        }
        return self._attempt(settings["__kernel_deadline"], "gpu_verify", arguments)

    def _attempt(self, seconds: float, module: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return attempt(seconds, self.call, f"gpuops.rocm.{module}", those_set(arguments), self.variables)

    def _kernels(self, workspaces: list[str]) -> dict[str, Any]:
        settings = self.settings
        if not self.facts or not (settings["__on_cpu"] or (self._has_gpus() and settings["rocm_root"] == "/")):
            return SKIPPED
        return self._verify(
            [],
            try_images=[self._image()] if settings["__try_images"] else [],
            try_pythons=[f"{folder}/venv/bin/python" for folder in workspaces],
            level=settings["rocm_level"],
            duration=settings["validate_burn_in_seconds"],
            expect=settings["rocm_expect"],
        )

    def _kernels_again(self) -> dict[str, Any]:
        return self._verify(["memory.pattern"])

    def _rdma(self) -> dict[str, Any]:
        settings, skip = self.settings, self.settings["__skip"]["rdma_check"]
        has_fabric = any(port["fabric"] for port in self.facts.get("rdma_ports", ()))
        if not has_fabric or not self._has_gpus() or settings["rocm_root"] != "/" or self.kernels.get("unreachable"):
            return SKIPPED
        if settings["__on_cpu"] or self.kernels.get("verdict") == "fail":
            skip = [*skip, "rdma.gpu_direct"]
        arguments = {"image": self._image(), "engine": settings["rocm_container_engine"], "skip": skip}
        return self._attempt(RDMA_S + settings["validate_connect_timeout"], "rdma_check", arguments)

    def _rccl(self) -> dict[str, Any]:
        settings = self.settings
        busy = any(gpu["holders"] and gpu["family"] != "radeon" for gpu in self.facts.get("gpus", ()))
        unsound = self.kernels.get("unreachable") or self.kernels.get("verdict") == "fail"
        if not settings["__run_rccl"] or not self._has_gpus() or busy or unsound:
            return SKIPPED
        arguments = {
            **{name: settings[f"rccl_tests_{name}"] for name in RCCL_OPTIONS},
            "min_bytes": str(settings["rccl_tests_min_bytes"]),
            "max_bytes": str(settings["rccl_tests_max_bytes"]),
            "image": settings["__rccl_tests_images"] or self._image(),
            "engine": settings["rocm_container_engine"],
            "expect": settings["rocm_expect"],
            "root": settings["rocm_root"],
        }
        twice = 2 * settings["rccl_tests_timeout"]  # a bad result is measured again
        return self._attempt(twice + settings["__kernel_deadline"], "rccl_test", arguments)
