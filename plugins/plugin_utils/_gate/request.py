"""What the gate asks of a node: its reading, and the tests that the settings and the node's facts call for."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils._measure.fabric.request import MOST_LOAD_S
from ...module_utils._measure.kernels.checks.suite import suite as kernel_checks
from ...module_utils._node import site_checks
from ...module_utils._node.verdict import is_given_away
from ...module_utils._runner.request import AGAIN, SWEEP, Request, Test, new_test
from .._images import pins
from .._run.actions import drop_empty

RDMA_S = 900  # enough for all 8 paths to hang, in both directions and again one at a time
EXPECTED_S = {"kernels": 60, "rdma": 60, "rccl": 180}
RCCL_OPTIONS = ("binary", "prefix", "collective", "factor", "gpus", "timeout", "env")
SWEEP_CHECK = "compute.sweep"
MOST_PARTS = 500
KEEP_S = 86400  # older parts of a burn-in say nothing about the node today


def reading(settings: Mapping[str, Any]) -> tuple[dict[str, Any], float]:
    """The arguments of node_check, and its deadline."""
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
    return drop_empty(arguments), seconds


def burn_in_seconds(settings: Mapping[str, Any]) -> tuple[int, int]:
    """How long each node is loaded alone, and then all of them together."""
    seconds = settings["validate_burn_in_seconds"] if settings["rocm_level"] == "burn_in" else 0
    return seconds, min(seconds, MOST_LOAD_S)


class Tests(NamedTuple):
    """Builds a node's tests. A method returns an empty list if its test does not apply to the node."""

    settings: Mapping[str, Any]
    facts: Mapping[str, Any]

    def of_level(self, in_parts: bool) -> Request:
        """The request for rocm_level. ``in_parts`` splits a burn-in, so that a detached run can resume it."""
        seconds = self.settings["validate_burn_in_seconds"]
        if self.settings["rocm_level"] != "burn_in":
            kernels = self.standard()
        else:
            kernels = self.burn_in(seconds, self.settings["validate_burn_in_part_seconds"] if in_parts else seconds)
        steps = [*kernels, *self.sweep(), *self.rdma(), *self.rccl()]
        needs_idle = bool(self.facts.get("slurm"))  # if the node could not be held, Slurm may start a job on it
        return Request(steps=steps, root=self.settings["rocm_root"], needs_idle=needs_idle, keep_s=KEEP_S)

    def _has_gpus(self) -> bool:
        has_any = any(gpu["partitions"] for gpu in self.facts.get("gpus", ()))
        return has_any and not self.facts["stalled"] and not is_given_away(self.facts)

    def can_load(self) -> bool:
        on_gpus = self._has_gpus() and self.settings["rocm_root"] == "/"
        return bool(self.facts and ((self.settings["__on_cpu"] and not is_given_away(self.facts)) or on_gpus))

    def _image(self) -> str:
        """The kernels' image, by the name under which the node holds it."""
        name = self.settings["__image"] or next(iter(self.settings["__try_images"]), "")
        on_node = name and pins.on_node(name, self.settings)
        images = (self.facts.get("engine") or {}).get("images") or ()
        return next((image["held_as"] for image in images if image["name"] == name and image["held_as"]), on_node)

    def place(self) -> dict[str, str]:
        """Where the kernels are to run."""
        return {
            "backend": self.settings["validate_backend"],
            "python": self.settings["validate_python"] or "",
            "image": self._image() if self.settings["__image"] else "",
        }

    def _verify(self, test_id: str, title: str, skip: list[str], after: str | None = None, **more: Any) -> Test:
        settings, duration = self.settings, more.get("duration", 0) + more.get("sweep_seconds", 0)
        arguments = {
            **self.place(),
            "engine": settings["rocm_container_engine"],
            "devices": settings["validate_devices"],
            "timeout": settings["validate_kernel_timeout"],
            "seed": settings["validate_seed"],
            "skip": settings["__skip"]["gpu_verify"] + skip,
            "expect": settings["rocm_expect"],
            **more,
        }
        seconds = EXPECTED_S["kernels"] + duration, settings["__kernel_deadline"] + duration
        return new_test(test_id, title, "kernels", drop_empty(arguments), *seconds, after)

    def _kernels(self, test_id: str, title: str, after: str | None = None, **level: Any) -> list[Test]:
        choices = {
            "try_images": [self._image()] if self.settings["__try_images"] else [],
            "try_pythons": [f"{folder}/venv/bin/python" for folder in self.settings["__workspaces"]],
        }
        return [self._verify(test_id, title, [], after, **choices, **level)] if self.can_load() else []

    def standard(self) -> list[Test]:
        return self._kernels("standard", "our kernels", level="standard")

    def burn_in(self, seconds: int, part_s: int) -> list[Test]:
        """The parts of a burn-in, each a whole run of the kernels. A part only runs if the one before it passed."""
        count = min(MOST_PARTS, math.ceil(seconds / part_s))
        level = {"level": "burn_in", "duration": math.ceil(seconds / count)}
        names = [None, *(f"burn_in_{number}" for number in range(1, count + 1))]
        return [
            test
            for number in range(1, count + 1)
            for test in self._kernels(f"burn_in_{number}", f"burn-in {number} of {count}", names[number - 1], **level)
        ]

    def sweep(self) -> list[Test]:
        """The longer sweep that a flow has asked for. It is native, whatever runs the other kernels."""
        settings, seconds = self.settings, self.settings.get("__sweep_seconds")
        if (
            not seconds
            or settings["__on_cpu"]
            or not self.can_load()
            or SWEEP_CHECK in settings["__skip"]["gpu_verify"]
        ):
            return []
        others = [check for check in kernel_checks.ids if check != SWEEP_CHECK]
        return [self._verify(SWEEP, "the longer sweep", others, backend="native", sweep_seconds=seconds)]

    def again(self, ran_with: Mapping[str, str]) -> Test:
        """A second measurement of a slow node, with the same back end, Python and image."""
        return self._verify(AGAIN, "our kernels again", ["memory.pattern"], **ran_with)

    def rdma(self) -> list[Test]:
        settings, skip = self.settings, self.settings["__skip"]["rdma_check"]
        has_fabric = any(port["fabric"] for port in self.facts.get("rdma_ports", ()))
        if not has_fabric or not self._has_gpus() or settings["rocm_root"] != "/":
            return []
        skip = [*skip, "rdma.gpu_direct"] if settings["__on_cpu"] else skip
        arguments = drop_empty({"image": self._image(), "engine": settings["rocm_container_engine"], "skip": skip})
        seconds = EXPECTED_S["rdma"], RDMA_S + settings["validate_connect_timeout"]
        return [new_test("rdma", "RDMA from the GPUs", "rdma", arguments, *seconds)]

    def rccl(self) -> list[Test]:
        settings = self.settings
        if not settings["__run_rccl"] or not self._has_gpus():
            return []
        arguments = {
            **{name: settings[f"rccl_tests_{name}"] for name in RCCL_OPTIONS},
            "min_bytes": str(settings["rccl_tests_min_bytes"]),
            "max_bytes": str(settings["rccl_tests_max_bytes"]),
            "image": settings["__rccl_tests_images"] or list(filter(None, [self._image()])),
            "engine": settings["rocm_container_engine"],
            "expect": settings["rocm_expect"],
            "root": settings["rocm_root"],
        }
        twice = 2 * settings["rccl_tests_timeout"]  # a bad result is measured again
        seconds = EXPECTED_S["rccl"], twice + settings["__kernel_deadline"]
        return [new_test("rccl", "rccl-tests", "rccl", arguments, *seconds)]
