"""A device, and the sizes and counts of the work on it. Both back ends use these, so their figures mean the same."""

from __future__ import annotations

from typing import NamedTuple

SEEDS = 1 << 32  # a seed is below this
SIMDS = 4  # of a compute unit
STRIDE = 0x9E3779B97F4A7C15  # odd, so that no two words of any memory hold the same value
WORD = 8
DENSE_SEED = 20250
DENSE_TOLERANCE = 0.05  # of a typical element; rounding to BF16 gives about 0.002
REPEAT_TOLERANCE = 0.25  # also of a typical element; the last bit of the largest element is worth 0.05


class Loop(NamedTuple):
    warm_up: int
    repeats: int


PRODUCTS, COPIES, LINKS = Loop(5, 15), Loop(5, 20), Loop(2, 7)


class Device(NamedTuple):
    ordinal: int  # the runtime's number for it
    key: str  # the bus address, which the partitions of a GPU share; or cpu:N
    name: str
    arch: str  # gfx942, sm_90 or cpu
    total_bytes: int
    integrated: bool = False
    code: bytes | None = None  # the native kernels, once they are compiled for it
    seed: int = 0  # of the run's exact products, patterns and sweep

    @property
    def is_gpu(self) -> bool:
        return self.arch != "cpu"

    @property
    def is_amd(self) -> bool:
        return self.arch.startswith("gfx")

    @property
    def fp8(self) -> str | None:
        """The name of the FP8 type that the matrix units multiply."""
        if self.arch.startswith("gfx94"):
            return "float8_e4m3fnuz"
        modern = self.arch.startswith("sm_") and int(self.arch[3:]) >= 89
        return "float8_e4m3fn" if modern or self.arch.startswith(("gfx95", "gfx12")) else None

    @property
    def adds_exactly(self) -> bool:
        """Whether its matrix cores add small whole numbers exactly.

        RDNA3's lose the last bit (ROCm/rocm-systems#12056), and nothing shows that RDNA4's do better.
        """
        return not self.arch.startswith(("gfx11", "gfx120"))

    @property
    def side(self) -> int:
        """The side of the square matrices: 8,192 with 8 GiB of memory or more.

        That gives 1,024 of the largest tiles that a BLAS uses, enough for 304 compute units.
        """
        size = 8192
        while 128 * size * size > self.total_bytes:
            size //= 2
        return size

    @property
    def copy_bytes(self) -> int:
        """Many times the size of the largest cache."""
        return min(2 << 30, self._eighth)

    @property
    def host_bytes(self) -> int:
        return min(64 << 20, self._eighth)

    @property
    def peer_bytes(self) -> int:
        return min(256 << 20, self._eighth)

    @property
    def reduce_bytes(self) -> int:
        return min(1 << 30, self.total_bytes // 16)

    @property
    def _eighth(self) -> int:
        return 1 << (self.total_bytes // 8).bit_length() - 1


def key_of(address: str) -> str:
    return address.lower().rpartition(".")[0] + ".0"  # a partition has its number in the function


def bus_gb_s(size: int, seconds: float, ranks: int) -> float:
    """The bus bandwidth of an all-reduce, as rccl-tests defines it."""
    return size / seconds / 1e9 * 2 * (ranks - 1) / ranks


def set_bits(word: int) -> list[int]:
    return [bit for bit in range(64) if word >> bit & 1]
