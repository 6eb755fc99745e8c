"""The program of perftest that measures RDMA writes, and where the role rdma builds it."""

from __future__ import annotations

PROGRAM = "ib_write_bw"
PREFIX = "/opt/gpuops/perftest"
