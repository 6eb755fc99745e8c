"""What AMD's acceptance guide asks of each model, apart from the steps of its own tools."""

from __future__ import annotations

from typing import NamedTuple

GUIDE = "ROCm/system-acceptance-docs@23e7312:docs"
TIB = 1 << 40
# Of a port's rate. The guide's figures are 390 and 770 Gb/s on a port of 400, each the sum of both directions.
GPU_TO_ADAPTER, THROUGH_SWITCH = 390 / 400, 770 / 400


class Guide(NamedTuple):
    gpus: int
    memory_bytes: int
    rocblas: bool = False  # whether it has floors for rocblas-bench
    babel_copy_mb_s: int | None = None
    workload: bool = False  # whether it asks for a training job on one node


GUIDES = {
    "MI100": Guide(4, TIB // 4, True, 940_000),
    "MI210": Guide(4, TIB // 2, True, 1_230_000),
    "MI250": Guide(8, TIB, True, 1_200_000),
    "MI300A": Guide(4, TIB // 2, True, 2_900_000),
    "MI300X": Guide(8, 3 * TIB // 2, True, 4_177_285),
    "MI325X": Guide(8, 5 * TIB // 2, True),
    "MI350X": Guide(8, 3 * TIB, workload=True),
    "MI355X": Guide(8, 3 * TIB, workload=True),
}


def page(model: str) -> str:
    return f"{GUIDE}/gpus/{model.lower()}.md"
