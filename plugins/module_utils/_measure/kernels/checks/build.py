"""Whether the software that runs the kernels, PyTorch or the bare runtime, is right for the node's GPUs."""

from __future__ import annotations

from collections.abc import Iterator

from ...._base.findings import Finding, Fix, by_hand, by_role, fail, ok, unknown, warn
from ...._base.words import several
from ..program import choice
from ..record import Record
from ..software import get_rocm

GET_ROCM_TORCH = by_hand(
    "setup",
    "Set validate_image (the module's image) or validate_python (python) to one with a ROCm build of PyTorch, "
    "such as rocm/pytorch.",
)
MORE_TIME = by_hand("setup", "Raise validate_kernel_timeout (the module's timeout), and run again.")


def torch_build(record: Record) -> Iterator[Finding]:
    """The software that runs the kernels starts, has code for each GPU's gfx target, and sees every GPU that Linux
    offers it.

    That software is ROCm's runtime with hiprtc, or PyTorch. A CPU or CUDA build of PyTorch fails on a node with AMD
    GPUs. If there is no such software, or it does not start, the result is unknown.
    """
    version = record.first("torch").get("version")
    if record.is_native and not record.first("survey"):
        yield _no_runtime(record)
    elif not record.is_native and not version:
        yield _no_torch(record)
    elif record.plan["amd_gpus"] and record.platform != "rocm":
        kind = "CUDA" if record.platform else "CPU"
        summary = f"PyTorch {version} is a {kind} build, and this node has AMD GPUs."
        yield fail(None, summary, fix=GET_ROCM_TORCH, observed=kind.lower(), expected="rocm")
    elif not record.survey["devices"]:
        yield _no_gpu(record)
    else:
        problems = [*_not_seen(record), *_no_code(record)]
        yield from problems or [ok(None, _describe(record), observed=record.platform)]


def _software(record: Record) -> str:
    if not record.is_native:
        return f"PyTorch {record.first('torch')['version']}"
    return record.survey.get("version") or ("HIP" if record.platform == "rocm" else "CUDA")


def missing_library(record: Record, part: str) -> tuple[str, Fix] | None:
    """The name of a library that the native back end did not find, and how to install it."""
    missing: dict[str, tuple[str, Fix]] = record.first("native").get("missing", {})
    return missing.get(part)


def setup_advice(record: Record) -> Fix:
    """The fix for a problem that is the same on every GPU."""
    if record.first("torch").get("started_early"):
        return by_hand(
            "setup",
            "A library starts the GPU runtime as Python starts, and that does not survive a fork. Remove it from "
            "sitecustomize, the .pth files and LD_PRELOAD, or set validate_backend=native.",
        )
    other = "validate_backend=torch" if record.is_native else "validate_backend=native"
    return by_hand("setup", f"Suspect the software first: see kernel.log and rocm.version, and compare with {other}.")


def _no_runtime(record: Record) -> Finding:
    missing, unavailable = (
        missing_library(record, "runtime") or missing_library(record, "compiler"),
        record.first("unavailable"),
    )
    if unavailable:
        return unknown(None, unavailable["summary"], fix=unavailable["fix"])
    if missing:
        release = " of ROCm 6 or newer" if record.first("native")["platform"] == "rocm" else ""
        return unknown(None, f"There is no {missing[0]}{release}, so no kernel ran.", fix=missing[1])
    fix = MORE_TIME if record.first("end").get("timed_out") else by_hand("setup", "Remove that cause, and run again.")
    return unknown(None, f"The kernels could not be started: {why_ended(record)}", fix=fix)


def why_ended(record: Record) -> str:
    end = record.first("end")
    if end.get("timed_out"):
        return "the time was up."
    why = end.get("log") or f"the program ended with {record.first('exit').get('how', 'no message')}"
    return f"{why.rstrip('.')}."


def _no_torch(record: Record) -> Finding:
    request, absent, unavailable = record.request, record.first("no_torch"), record.first("unavailable")
    where = f"the image {request.image}" if request.image else request.python or "the python3 on the PATH"
    if unavailable:
        return unknown(None, unavailable["summary"], fix=unavailable["fix"])
    if absent.get("missing") and not (request.image or request.python):
        summary = f"There is no PyTorch in {where}, in a workspace or in an image"
        if record.asked == "auto" and not request.on_cpu:
            fix = get_rocm(record.gpus).after("Set validate_image or validate_python, or install ROCm:")
            return unknown(None, f"{summary}, and no ROCm runtime, so no kernel ran.", fix=fix)
        return unknown(None, f"{summary}, so no kernel ran.", fix=GET_ROCM_TORCH)
    if absent.get("missing"):
        return unknown(None, f"There is no PyTorch in {where}, so no kernel ran.", fix=GET_ROCM_TORCH)
    if absent:
        return fail(None, f"PyTorch in {where} does not load: {absent['detail']}", fix=GET_ROCM_TORCH)
    fix = MORE_TIME if record.first("end").get("timed_out") else GET_ROCM_TORCH
    return unknown(None, f"PyTorch could not be started in {where}: {why_ended(record)}", fix=fix)


def _no_gpu(record: Record) -> Finding:
    outcome, software = record.first("survey"), _software(record)
    if "value" not in outcome:
        why, late = outcome.get("detail") or why_ended(record), outcome.get("trouble", "late") == "late"
        fix = setup_advice(record).after(MORE_TIME.advice) if late else setup_advice(record)
        return unknown(None, f"{software} did not list its GPUs: {why.rstrip('.')}.", fix=fix)
    if record.platform is None:
        summary = f"{software} is a CPU build, and the node shows no AMD GPU."
        return fail(None, summary, fix=GET_ROCM_TORCH.after("See gpu.count and driver.loaded."), observed="cpu")
    summary = f"{software} sees no GPU: {record.survey.get('why_none', 'none').rstrip('.')}."
    fix = by_hand("setup", f"Correct or unset {_settings(record)}.") if record.env else by_role("setup", "gpu_access")
    if record.first("torch").get("started_early"):
        return unknown(None, summary, fix=setup_advice(record))
    if record.is_native:
        return unknown(None, summary, fix=fix if record.gpus else by_hand("setup", "See gpu.count and driver.loaded."))
    return fail(None, summary, fix=fix, observed=0)


def _settings(record: Record) -> str:
    return " and ".join(f"{name}={value}" for name, value in record.env.items())


def _not_seen(record: Record) -> Iterator[Finding]:
    seen, who = record.survey["devices"], _software(record).split()[0]
    for name in record.request.devices:
        if not any(choice.is_named(device, name) for device in seen):
            have = ", ".join(sorted({device["key"] for device in seen}))
            fix = by_hand("setup", "Correct devices.")
            yield fail(name, f"devices names {name}, and {who} sees only {have}.", fix=fix)
    if record.platform != "rocm":
        return
    foreign = sorted(key for key in record.devices if record.facts(key).get("hidden"))
    if foreign:
        summary = f"{who} was given {', '.join(foreign)}, which belongs to another job or container."
        fix = by_hand("setup", "Use an engine that stays inside the job's device limits, or a Python on the node.")
        yield fail(None, summary, fix=fix)
    # Each variable filters the list that the previous one left, so the shortest list says how many should remain.
    asked = min((len(value.split(",")) for value in record.env.values()), default=None)
    for gpu in record.gpus:
        key, allowed = gpu["bdf"], len(gpu.get("partitions") or ())
        count = sum(device["key"] == key for device in seen)
        if count >= allowed or gpu.get("hidden") or (record.request.devices and key not in record.devices):
            continue
        summary = f"{who} sees {count} of the GPU's {allowed} partitions" if count else f"{who} does not see the GPU"
        if asked is None or len(seen) < asked:
            fix = (
                by_hand("setup", f"Correct or unset {_settings(record)}.")
                if record.env
                else by_hand("setup", "See gpu.access and rocm.version.")
            )
            yield fail(key, f"{summary}, though the kernel offers it.", fix=fix, observed=count, expected=allowed)
        elif not record.request.devices and not record.plan["allocated"]:
            fix = by_hand("setup", f"Unset {' and '.join(record.env)}, or name the GPUs to test in devices.")
            yield warn(key, f"{summary}, under {_settings(record)}. What it does not see was not tested.", fix=fix)


def _no_code(record: Record) -> Iterator[Finding]:
    built_for = record.survey.get("archs", [])
    for arch in sorted({partitions[0]["arch"] for partitions in record.devices.values()}):
        if not choice.has_code(arch, built_for):
            summary = f"{_software(record)} has no code for {arch}; it was built for {', '.join(built_for)}."
            fix = by_hand("setup", f"Use a PyTorch built for {arch}.")
            yield fail(None, summary, fix=fix, observed=built_for, expected=arch)
    for event in record.every("compile"):
        if "trouble" in event:
            summary = (
                f"{_software(record)} did not compile the kernels for {event['arch']}: {event['detail'].rstrip('.')}."
            )
            newer = by_hand(
                "setup", f"Install a ROCm that supports {event['arch']} (rocm_sdk_version), or set validate_image."
            )
            yield unknown(None, summary, fix=MORE_TIME if event["trouble"] == "late" else newer)


def _describe(record: Record) -> str:
    gpus, software = several(len(record.devices), "GPU"), _software(record)
    if record.platform == "cpu":
        return f"{software} ran small kernels on the CPU, as asked. No GPU was tested."
    no_amd = " The node has no AMD GPU, so ROCm was not tested." if record.platform == "cuda" else ""
    if record.is_native:
        return f"{software} sees {gpus}. The kernels use it with no PyTorch.{no_amd}"
    build = "a CUDA build" if no_amd else f"built for HIP {record.first('torch')['hip']}"
    chosen = record.request.image or record.request.python
    return f"{software}{f' in {chosen}' if chosen else ''} is {build} and sees {gpus}.{no_amd}"
