"""Pasted output of amd-smi, rocm-smi and rocminfo, turned into facts and judged by the gate's own checks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._base.findings import Finding, by_hand, fail, ok, warn
from ...module_utils._catalog import gpus as catalog
from ...module_utils._node.checks.quick import Node, suite
from ...module_utils._node.facts.gpus import Gpu, Partition
from ...module_utils._node.facts.holders import Holder
from ...module_utils._node.facts.node import Wanted, describe
from ...module_utils._node.facts.sensors import Ras, Temperature
from ...module_utils._node.probe.snapshot import Snapshot
from ...module_utils._parse.devices import Device, by_gpu, record
from ...module_utils._parse.gpu_metrics import COUNTERS, Metrics

CHECKS = ("gpu.count", "gpu.idle", "gpu.ras", "gpu.thermal", "gpu.power", "gpu.throttle", "xgmi.links", "driver.loaded")
BUSY_PERCENT = 10
_RAS = ("uncorrectable", "correctable", "deferred", "retired_pages", "pending_pages", "unretirable_pages")


def judge(listed: Mapping[str, list[Device]], expect: Mapping[str, Any]) -> list[Finding]:
    """The GPU count, and any warnings and failures.

    A table shows too little to pass other checks, or to call them unknown.
    """
    by_tool = {tool: _gpus(devices) for tool, devices in listed.items()}
    fullest = max(by_tool, key=lambda tool: len(by_tool[tool]))
    found: dict[str, list[Finding]] = {}
    for tool in dict.fromkeys([fullest, *by_tool]):
        checks = [name for name in CHECKS if name not in found and (name != "gpu.count" or tool == fullest)]
        for finding in _problems(by_tool[tool], expect, checks):
            found.setdefault(finding["check"], []).append(finding)
    count = found.pop("gpu.count", None) or [_count(fullest, by_tool[fullest], expect)]
    return [*count, *_disagreement(by_tool), *(finding for own in found.values() for finding in own)]


def _problems(gpus: list[Gpu], expect: Mapping[str, Any], checks: list[str]) -> Iterator[Finding]:
    nothing = describe(Snapshot({"source": "files", "simulated": False, "taken_at": 0, "root": ""}, {}, {}), Wanted())
    facts = nothing.facts._replace(gpus=gpus, driver=nothing.facts.driver._replace(loaded=True))
    if not all(gpu.model for gpu in gpus):
        expect = {name: value for name, value in expect.items() if name != "model"}
    node = Node(nothing._replace(facts=facts), Wanted(), expect, {}, None, [])
    for finding in suite.run(node, only=checks) if checks else ():
        if finding["status"] in ("warn", "fail"):  # a table is often made while a job runs
            yield {**finding, "status": "warn"} if finding["check"] == "gpu.idle" else finding
    busy = sum((gpu.busy_percent or 0) > BUSY_PERCENT for gpu in gpus)
    if busy and "gpu.idle" in checks:
        fix = by_hand("job", "If no job should be running, find it with `amd-smi process`.")
        finding = warn(None, f"GPUs in use: {busy} of {len(gpus)}.", fix=fix, observed=busy, expected=0)
        yield {**finding, "check": "gpu.idle"}


def _count(tool: str, gpus: list[Gpu], expect: Mapping[str, Any]) -> Finding:
    models = Counter(gpu.model or "GPU" for gpu in gpus)
    listed = " and ".join(f"{number} \N{MULTIPLICATION SIGN} {name}" for name, number in models.items())
    return {
        **ok(None, f"{tool} lists {listed}.", observed=len(gpus), expected=expect.get("gpus")),
        "check": "gpu.count",
    }


def _disagreement(by_tool: Mapping[str, list[Gpu]]) -> Iterator[Finding]:
    counts = {tool: len(gpus) for tool, gpus in by_tool.items()}
    if len(set(counts.values())) > 1:
        summary = f"The tools count the GPUs differently: {', '.join(f'{tool} {n}' for tool, n in counts.items())}."
        advice = (
            "Check that the paste is complete, that ROCR_VISIBLE_DEVICES is unset, and what `sudo dmesg` says of kfd."
        )
        yield {**fail(None, summary, fix=by_hand("setup", advice), observed=counts), "check": "rocm.runtime"}


def _gpus(devices: list[Device]) -> list[Gpu]:
    groups = by_gpu(devices)
    is_working = any(device.get("busy_percent", 0) > BUSY_PERCENT for device in devices)
    gpus = [_gpu(f"GPU {place}", group, len(groups), is_working) for place, group in enumerate(groups)]
    return [gpu for gpu in gpus if not catalog.is_integrated(gpu.device_id, gpu.gfx)]


def _gpu(place: str, partitions: list[Device], count: int, is_working: bool) -> Gpu:
    """Each reading is the highest of the GPU's partitions."""
    named = record(partitions)
    shown = {name: max(each[name] for each in partitions if name in each) for one in partitions for name in one}
    model = catalog.by_name(named["model"])
    throttle = {name: shown[name] for name in COUNTERS if name in shown}
    links = ["up"] * shown.get("xgmi_links_up", 0)
    total = named["vram_bytes"] or (model and model.memory_gib and model.memory_gib << 30) or None
    used = total * shown["vram_percent"] // 100 if total and "vram_percent" in shown else shown.get("vram_used_bytes")
    holder = Holder(shown.get("pid", 0), shown.get("process"), None, None, None, shown.get("process_bytes", 0))
    return Gpu(
        bdf=named["bdf"] or place,
        device_id=named["device_id"] or (f"0x{model.ids[0]:04x}" if model else None),
        model=named["model"],
        gfx=named["gfx"],
        compute_units=named["compute_units"],
        vram_bytes=total,
        xgmi_hive="pasted",
        partitions=[Partition(**each) for each in named["partitions"]],
        # Some commands name no model. Only Instinct GPUs have these readings, and few others come in fours.
        family=model.family if model else "instinct" if throttle or links or count >= 4 else None,
        virtual=False,
        driver="amdgpu",
        hidden=False,
        xgmi_peers=None,
        atomics=None,
        firmware={},
        holders=[holder] if holder.name else [],
        ras=Ras(**{name: shown.get(name, 0) for name in _RAS}),
        temperatures=[Temperature("junction", shown["temperature_c"], None)] if "temperature_c" in shown else [],
        power_cap_w=shown.get("power_cap_w"),
        vram_used_bytes=None if is_working else used,  # a table does not show who holds it
        busy_percent=shown.get("busy_percent"),
        asleep="asked" not in shown and "temperature_c" not in shown,  # so nothing is expected of its sensors
        metrics=Metrics("pasted", True, links, throttle=throttle if len(throttle) == len(COUNTERS) else {}),
    )
