"""Whether this PyTorch is the right one for the node's GPUs."""

from __future__ import annotations

from collections.abc import Iterator

from .._findings import DRAIN_AND_REPORT, Finding, fail, ok, run_role, unknown, warn
from .._kernels.program import choice
from .._kernels.record import Record

GET_ROCM_TORCH = "Give the Python or the image of your job, with a ROCm build of PyTorch (as in rocm/pytorch)."


def torch_build(record: Record) -> Iterator[Finding]:
    """PyTorch is a ROCm build, has code for each GPU's gfx target, and sees as many GPUs as the kernel allows it.

    A CPU or CUDA build fails on a node with AMD GPUs. With no PyTorch at all, the result is unknown.
    """
    version = record.first("torch").get("version")
    if not version:
        yield _no_torch(record)
    elif record.plan["amd_gpus"] and record.backend != "rocm":
        kind = "CUDA" if record.backend else "CPU"
        summary = f"PyTorch {version} is a {kind} build, and this node has AMD GPUs."
        yield fail(None, summary, fix=GET_ROCM_TORCH, observed=kind.lower(), expected="rocm")
    elif not record.survey["devices"]:
        yield _no_gpu(record, version)
    else:
        problems = [*_not_seen(record), *_no_code(record, version)]
        yield from problems or [ok(None, _describe(record, version), observed=record.backend)]


def why_ended(record: Record) -> str:
    end = record.first("end")
    if end.get("timed_out"):
        return "the time was up."
    return (end.get("log") or f"the program ended with {record.first('exit').get('how', 'no message')}").rstrip(
        "."
    ) + "."


def _no_torch(record: Record) -> Finding:
    request, absent, unavailable = record.request, record.first("no_torch"), record.first("unavailable")
    where = f"the image {request.image}" if request.image else request.python or "the python3 on the PATH"
    if unavailable:
        return unknown(None, unavailable["summary"], fix=unavailable["fix"])
    if absent.get("missing"):
        return unknown(None, f"There is no PyTorch in {where}, so no kernel ran.", fix=GET_ROCM_TORCH)
    if absent:
        return fail(None, f"PyTorch in {where} does not load: {absent['detail']}", fix=GET_ROCM_TORCH)
    fix = "Raise the timeout, and run again." if record.first("end").get("timed_out") else GET_ROCM_TORCH
    return unknown(None, f"PyTorch could not be started in {where}: {why_ended(record)}", fix=fix)


def _no_gpu(record: Record, version: str) -> Finding:
    outcome = record.first("survey")
    if outcome.get("trouble") in ("hung", "crashed", "error"):
        summary = f"The GPU runtime did not start ({outcome['trouble']}): {outcome['detail']}"
        return fail(None, summary, fix=f"See kernel.log for the GPU at fault. {DRAIN_AND_REPORT}")
    if "value" not in outcome:
        why = outcome.get("detail") or why_ended(record)
        return unknown(None, f"PyTorch {version} did not list its GPUs: {why}", fix="Raise the timeout, and run again.")
    if record.backend is None:
        summary = f"PyTorch {version} is a CPU build, and the node shows no AMD GPU."
        return fail(None, summary, fix=f"See gpu.count and driver.loaded. {GET_ROCM_TORCH}", observed="cpu")
    fix = f"Correct or unset {_settings(record)}." if record.env else run_role("gpu_access")
    return fail(None, f"PyTorch {version} sees no GPU: {record.survey.get('why_none', 'none')}", fix=fix, observed=0)


def _settings(record: Record) -> str:
    return " and ".join(f"{name}={value}" for name, value in record.env.items())


def _not_seen(record: Record) -> Iterator[Finding]:
    seen = record.survey["devices"]
    for name in record.request.devices:
        if not any(choice.is_named(device, name) for device in seen):
            have = ", ".join(sorted({device["key"] for device in seen}))
            yield fail(name, f"devices names {name}, and PyTorch sees only {have}.", fix="Correct devices.")
    if record.backend != "rocm":
        return
    foreign = sorted(key for key in record.devices if record.facts(key).get("hidden"))
    if foreign:
        summary = f"PyTorch was given {', '.join(foreign)}, which belongs to another job or container."
        yield fail(
            None, summary, fix="Use an engine that stays inside the job's device limits, or a Python on the node."
        )
    # Each variable picks from what the one before has left, so the shortest list says how many should remain.
    asked = min((len(value.split(",")) for value in record.env.values()), default=None)
    for gpu in record.gpus:
        key, allowed = gpu["bdf"], len(gpu.get("partitions") or ())
        count = sum(device["key"] == key for device in seen)
        if count >= allowed or gpu.get("hidden") or (record.request.devices and key not in record.devices):
            continue
        summary = f"PyTorch sees {count} of the GPU's {allowed} partitions" if count else "PyTorch does not see the GPU"
        if asked is None or len(seen) < asked:
            fix = f"Correct or unset {_settings(record)}." if record.env else f"See gpu.access. {GET_ROCM_TORCH}"
            yield fail(key, f"{summary}, though the kernel offers it.", fix=fix, observed=count, expected=allowed)
        elif not record.request.devices and not record.plan["allocated"]:
            fix = f"Unset {' and '.join(record.env)}, or name the GPUs to test in devices."
            yield warn(key, f"{summary}, under {_settings(record)}. What it does not see was not tested.", fix=fix)


def _no_code(record: Record, version: str) -> Iterator[Finding]:
    built_for = record.survey.get("archs", [])
    for arch in sorted({partitions[0]["arch"] for partitions in record.devices.values()}):
        if not choice.has_code(arch, built_for):
            summary = f"PyTorch {version} has no code for {arch}; it was built for {', '.join(built_for)}."
            yield fail(None, summary, fix=f"Use a PyTorch built for {arch}.", observed=built_for, expected=arch)


def _describe(record: Record, version: str) -> str:
    count = len(record.devices)
    gpus = f"{count} GPU{'s' * (count != 1)}"
    if record.backend == "cpu":
        return f"PyTorch {version} ran small kernels on the CPU, as asked. No GPU was tested."
    if record.backend == "cuda":
        return f"PyTorch {version} is a CUDA build and sees {gpus}. The node has no AMD GPU, so ROCm was not tested."
    return f"PyTorch {version} is built for HIP {record.first('torch')['hip']} and sees {gpus}."
