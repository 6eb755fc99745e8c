"""The kernels' figures, as the fleet compares them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

NODE = "node"  # the subject of a figure that all GPUs give together


class Kind(NamedTuple):
    words: str
    unit: str
    margin: float  # healthy GPUs differ by up to this share


KINDS = {
    "bf16_tflops": Kind("BF16 products", "TFLOP/s", 0.10),
    "copy_gb_s": Kind("copies in memory", "GB/s", 0.10),
    # The faster direction. A healthy GPU can be twice as fast in one direction, depending on where the host's buffer
    # lies.
    "host_gb_s": Kind("copies over the host link", "GB/s", 0.30),
    "busbw_gb_s": Kind("all-reduces", "GB/s", 0.15),
}
CPU_MARGIN = 0.6  # cores are shared with whatever else runs


class Figure(NamedTuple):
    subject: str
    name: str
    hardware: str  # equal on GPUs that can be compared
    value: float
    margin: float

    @property
    def key(self) -> str:
        return f"{self.subject} {self.name}"

    def __str__(self) -> str:
        kind = KINDS[self.name]
        return f"{'The node' if self.subject == NODE else self.subject} runs {kind.words} at {self.value:g} {kind.unit}"


def hardware(kernels: Mapping[str, Any], gpu: Mapping[str, Any]) -> str:
    """A key that is equal for the same GPU model and back end: back ends are never compared. Baselines store it."""
    backend = ", native" if kernels["backend"] == "native" else ""
    return f"{gpu['name']} {gpu['arch']} in {gpu['partitions']}{backend}"


def software(kernels: Mapping[str, Any]) -> str:
    return str(kernels["torch"] or kernels.get("runtime"))


def of(kernels: Mapping[str, Any] | None) -> Iterator[Figure]:
    """The figures in gpu_verify's measurements."""
    if not kernels:
        return
    least = CPU_MARGIN if kernels["backend"] == "cpu" else 0
    for bdf, gpu in kernels["gpus"].items():
        values = {**gpu, "host_gb_s": max(gpu.get(way) or 0 for way in ("host_to_gpu_gb_s", "gpu_to_host_gb_s"))}
        for name, kind in KINDS.items():
            if values.get(name):
                yield Figure(bdf, name, hardware(kernels, gpu), values[name], max(least, kind.margin))
    together = kernels["collective"]
    if together.get("busbw_gb_s"):
        models = sorted(hardware(kernels, gpu) for gpu in kernels["gpus"].values())
        setup = f"{len(together['gpus'])} of {models[0]}, {together['size_bytes']} bytes"
        yield Figure(NODE, "busbw_gb_s", setup, together["busbw_gb_s"], max(least, KINDS["busbw_gb_s"].margin))


def best(measurements: Mapping[str, Any]) -> list[Figure]:
    """A host's figures, each the better of the first and the second measurement."""
    again = {(figure.key, figure.hardware): figure.value for figure in of(measurements.get("kernels_again"))}
    first = of(measurements.get("kernels"))
    return [figure._replace(value=max(figure.value, again.get((figure.key, figure.hardware), 0))) for figure in first]
