"""The events of one run of the kernels, which the checks judge, and the figures that the report keeps of them."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._catalog import gpus as catalog
from .program import choice
from .request import Request
from .sensors import KINDS

Event = Mapping[str, Any]

# The steps that run on each GPU, in order, and the check that judges each.
STEPS = {
    "first_use": "torch.build",
    "exact": "compute.exact",
    "dense": "compute.exact",
    "speed": "compute.speed",
    "copy": "memory.bandwidth",
    "pattern": "memory.pattern",
    "host": "link.host",
    "sweep": "compute.sweep",
    "burn": "compute.exact",
}


@dataclass
class Record:
    request: Request
    gpus: Sequence[Mapping[str, Any]]  # the node's facts, from before the run
    env: Mapping[str, str]  # the variables that limit which GPUs a program sees
    plan: Mapping[str, Any]
    events: list[Event] = field(default_factory=list)
    asked: str = "auto"  # the back end that was asked for; the request has the one that was chosen

    def every(self, kind: str, **where: Any) -> list[Event]:
        return [e for e in self.events if e["event"] == kind and all(e.get(k) == v for k, v in where.items())]

    def first(self, kind: str) -> Event:
        return next(iter(self.every(kind)), {})

    @property
    def is_native(self) -> bool:
        return self.request.backend == "native"

    @property
    def platform(self) -> str | None:
        """rocm, cuda or cpu."""
        if self.is_native:
            return self.first("native")["platform"] if self.first("survey") else None
        torch = self.first("torch")
        if not torch:
            return None
        return "cpu" if self.request.on_cpu else "rocm" if torch["hip"] else "cuda" if torch["cuda"] else None

    @property
    def survey(self) -> Mapping[str, Any]:
        return self.first("survey").get("value", {"devices": []})

    @property
    def devices(self) -> dict[str, list[Mapping[str, Any]]]:
        """The GPUs to test, each with its partitions."""
        result: dict[str, list[Mapping[str, Any]]] = {}
        if self.platform == "rocm" or not self.plan["amd_gpus"]:
            for device in choice.chosen(self.survey["devices"], self.plan):
                result.setdefault(device["key"], []).append(device)
        return result

    def facts(self, key: str) -> Mapping[str, Any]:
        return next((gpu for gpu in self.gpus if gpu["bdf"] == key), {})

    def model(self, key: str) -> catalog.Model | None:
        """The catalog's entry, whose floors hold only for a whole GPU."""
        facts = self.facts(key)
        return catalog.by_id(facts.get("device_id")) if len(facts.get("partitions") or ()) <= 1 else None

    def check_of(self, step: str) -> str:
        """The check that judges a step."""
        return "compute.speed" if step == "burn" and not self.request.wants(STEPS[step]) else STEPS[step]

    def missed(self, step: str, key: str) -> bool:
        return step in STEPS and not self.every("step", step=step, key=key)

    def values(self, step: str, key: str) -> list[Mapping[str, Any]]:
        return [event["value"] for event in self.every("step", step=step, key=key) if "value" in event]

    def is_complete(self, step: str, key: str) -> bool:
        """Whether all partitions of the GPU finished the step. They share one link to the host."""
        done = {event["ordinal"] for event in self.every("step", step=step, key=key) if "value" in event}
        return len(done) >= (1 if step == "host" else len(self.devices[key]))

    def figure(self, step: str, key: str, name: str) -> float | None:
        """The sum over partitions of each one's best try."""
        best: dict[int, float] = {}
        for event in self.every("step", step=step, key=key):
            if "value" in event:
                best[event["ordinal"]] = max(best.get(event["ordinal"], 0), event["value"][name])
        return rounded(sum(best.values())) if self.is_complete(step, key) else None

    def new_errors(self, key: str, kind: str) -> int:
        return sum(event["gpus"].get(key, {}).get(kind) or 0 for event in self.every("sensors"))


def rounded(figure: float) -> float:
    return float(f"{figure:.4g}")


def measurements(record: Record) -> dict[str, Any]:
    peers = [event for event in record.every("peer") if "value" in event]
    return {
        # Under torch this is the kind of build, which stored reports rely on.
        "backend": "native" if record.is_native else record.platform,
        "platform": record.platform,
        "torch": record.first("torch").get("version"),
        "seed": record.plan["seed"],
        "runtime": runtime(record),
        "gpus": {key: _gpu(record, key) for key in record.devices},
        "peers": [{"from": e["source"], "to": e["target"], "gb_s": rounded(e["value"]["gb_s"])} for e in peers],
        "collective": all_reduce_result(record),
        "burn_in": {key: burn_in_curve(record, key) for key in record.devices if record.values("burn", key)},
    }


def runtime(record: Record) -> str | None:
    """What the native kernels ran on, with the BLAS, which decides the speed and the digest."""
    blas = record.first("native").get("libraries", {}).get("blas", "").rpartition("/")[2]
    return ", ".join(filter(None, (record.survey["version"], blas))) if "version" in record.survey else None


def _gpu(record: Record, key: str) -> dict[str, Any]:
    partitions = record.devices[key]
    return {
        "name": partitions[0]["name"],
        "arch": partitions[0]["arch"],
        "partitions": len(partitions),
        "bf16_tflops": record.figure("speed", key, "bf16_tflops"),
        "copy_gb_s": record.figure("copy", key, "copy_gb_s"),
        "host_to_gpu_gb_s": record.figure("host", key, "host_to_gpu_gb_s"),
        "gpu_to_host_gb_s": record.figure("host", key, "gpu_to_host_gb_s"),
        "dense_digest": digest(record, key),
        "memory_tested_bytes": tested_bytes(record, key),
        **({"compute_units_tested": compute_units(record, key)[0]} if record.is_native else {}),
    }


def compute_units(record: Record, key: str) -> tuple[int | None, int | None]:
    """How many compute units ran the exact products, and how many there are; None where they cannot be identified."""
    values = [value for value in record.values("exact", key) if value.get("units")]
    if not values:
        return None, None
    return sum(min(value["units_tested"], value["units"]) for value in values), sum(value["units"] for value in values)


def digest(record: Record, key: str) -> str | None:
    """The digest of the dense product, equal on similar GPUs.

    Disagreeing partitions give one that no healthy GPU has.
    """
    digests = {value["digest"] for value in record.values("dense", key)}
    if not record.is_complete("dense", key) or None in digests:
        return None
    return digests.pop() if len(digests) == 1 else hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()[:16]


def tested_bytes(record: Record, key: str) -> int | None:
    events = [event for event in record.every("step", step="pattern", key=key) if "value" in event]
    return sum({event["ordinal"]: event["value"]["tested_bytes"] for event in events}.values()) if events else None


def all_reduce_result(record: Record) -> dict[str, Any]:
    """The last all-reduce that every rank finished, at the speed of its slowest; empty if there was none."""
    for event in reversed(record.every("all_reduce")):
        values = [outcome.get("value") for outcome in event["ranks"].values()]
        if all(values):
            return {
                "gpus": list(event["ranks"]),
                "size_bytes": event["size_bytes"],
                "busbw_gb_s": rounded(min(value["busbw_gb_s"] for value in values)),
                "correct": not any(value["wrong_words"] for value in values),
                "peer_to_peer": choice.NO_PEER_TO_PEER not in event["variables"],
            }
    return {}


def burn_in_curve(record: Record, key: str) -> list[dict[str, Any]]:
    samples: dict[int, list[float]] = {}
    for event in record.every("step", step="burn", key=key):
        if "value" in event:
            samples.setdefault(event["sample"], []).append(event["value"]["bf16_tflops"])
    return [
        _point(sample, sample["gpus"].get(key, {}), sum(samples[sample["sample"]]))
        for sample in record.every("sensors")
        if len(samples.get(sample["sample"], ())) == len(record.devices[key])
    ]


def _point(sample: Mapping[str, Any], reading: Mapping[str, Any], tflops: float) -> dict[str, Any]:
    counts = [reading[kind] for kind in KINDS if reading.get(kind) is not None]
    return {
        "t_s": round(sample["t_s"], 1),
        "bf16_tflops": rounded(tflops),
        "temperature_c": reading.get("temperature_c"),
        "power_w": reading.get("power_w"),
        "new_errors": sum(counts) if counts else None,
    }
