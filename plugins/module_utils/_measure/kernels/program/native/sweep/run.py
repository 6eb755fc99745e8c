"""Run the sweep on one device: its units vote on each kind of instruction, and the host checks a sample."""

from __future__ import annotations

import array
import contextlib
import hashlib
import struct
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from ctypes import c_uint
from typing import Any, Callable, NamedTuple

from ...device import SEEDS, SIMDS, Device
from .. import dense, memory
from .. import source as common
from ..gpu import select
from . import answers, operands
from .operations import KINDS, REGISTER_PASSES, Kind
from .source import CACHE_BYTES, SAMPLE_WORDS

ROUNDS = 8192  # so a unit takes about two million sets of operands through each arithmetic operation
BLOCKS_PER_UNIT = (1, 2, 4, 8, 8, 8)  # until every unit has had work; the dispatcher does not guarantee that
REPEATS = 3
SAMPLED = range(0, common.THREADS, 37)  # the threads whose last round the host checks
CELLS_BYTES = 16 * common.THREADS
WAVE = struct.Struct("<QII")  # its digest, and its unit and SIMD as it began and as it ended


class Wave(NamedTuple):
    number: int  # within its block
    digest: int
    unit: int
    simd: int
    has_moved: bool  # it was preempted, and went on elsewhere


class Vote(NamedTuple):
    digests: list[int] | None  # of each wave of a block; none if no majority of the units agrees
    outvoted: list[Wave]


def vote(waves: list[Wave]) -> Vote:
    """The majority's digests, and the waves that differ. Each unit has one vote, however many blocks it ran."""
    voters: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for wave in waves:
        voters[wave.number][wave.digest].add(wave.unit)
    digests = []
    for number in sorted(voters):
        digest, units = max(voters[number].items(), key=lambda item: len(item[1]))
        others = set().union(*(each for key, each in voters[number].items() if key != digest))
        if others and 2 * len(others) >= len(units | others):
            return Vote(None, [])
        digests.append(digest)
    return Vote(digests, [wave for wave in waves if wave.digest != digests[wave.number]])


class Sweep:
    """One device's buffers, for any number of kinds and seeds."""

    def __init__(self, device: Device, code: Mapping[str, bytes], held: contextlib.ExitStack) -> None:
        self.device, self.gpu, self.family = device, select(device), common.family(device.arch)
        self.is_known = self.family != common.PORTABLE
        self.rounds = max(1, ROUNDS * device.side**2 // 8192**2)
        self.modules = {kernel: self.gpu.module_of(each) for kernel, each in code.items()}
        self._blocks = iter(BLOCKS_PER_UNIT)
        self._per_unit, self._lanes = next(self._blocks), 64 if self.family.startswith("CDNA") else 32
        most_blocks = max(BLOCKS_PER_UNIT) * self.gpu.units
        cache_rounds = max(self.rounds_of(kind) for kind in KINDS if "cached" in kind.operations[0].code)
        self._cache_bytes = cache_rounds * CACHE_BYTES[self.gpu.platform]
        self._waves, self._masks, self._samples, self._scratches, self._cached = (
            held.enter_context(self.gpu.memory(size))
            for size in (
                most_blocks * common.THREADS // self._lanes * WAVE.size,
                operands.ROWS * 3 * 16,
                common.THREADS * SAMPLE_WORDS * 8,
                most_blocks * CELLS_BYTES,
                self._cache_bytes,
            )
        )
        self.places: dict[str, set[tuple[int, int]]] = {}  # by kind, the units and SIMDs that ran it

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if kind.of(self.family)]

    def rounds_of(self, kind: Kind) -> int:
        return max(1, self.rounds // kind.share)

    def _launch(self, kind: Kind, seed: int, before: Callable[[], object]) -> list[Wave]:
        gpu, code, per_block = self.gpu, kind.operations[0].code, common.THREADS // self._lanes
        blocks, lds = self._per_unit * gpu.units, gpu.lds_bytes if "lds_pairs" in code else CELLS_BYTES
        size = blocks * per_block * WAVE.size
        gpu.write(self._masks, operands.table(kind.numbers, seed))
        gpu.runtime.call("set_bytes", self._waves, 0, size)
        if "cached" in code:
            memory.fill(gpu, memory.Block(self._cached, self._cache_bytes, seed=seed))
        buffers = self._waves, self._masks, self._samples, self._scratches, self._cached
        counts = map(c_uint, (KINDS.index(kind), self.rounds_of(kind), lds // 16, REGISTER_PASSES))
        before()
        module = self.modules[kind.kernel]
        gpu.launch(f"sweep_{kind.kernel}", blocks * common.THREADS, *buffers, seed, *counts, module=module, lds=lds)
        operands.table(KINDS[(KINDS.index(kind) + 1) % len(KINDS)].numbers, seed)  # the next, while the GPU works
        waves = []
        for count, (digest, first, last) in enumerate(WAVE.iter_unpack(gpu.read(self._waves, size))):
            (block, number), (unit, simd) = divmod(count, per_block), divmod(first, SIMDS)
            waves.append(Wave(number, digest, unit if self.is_known else block, simd, has_moved=last // SIMDS != unit))
        return waves

    def _everywhere(self, kind: Kind, seed: int, before: Callable[[], object]) -> tuple[list[Wave], list[Wave]]:
        """Launch until every unit has run. Returns all waves, and those of the block that wrote the sample."""
        waves: list[Wave] = []
        while True:
            launched = self._launch(kind, seed, before)
            waves += launched
            places = self.places[kind.title] = {(wave.unit, wave.simd) for wave in waves if not wave.has_moved}
            if not self.is_known or len(places) >= SIMDS * self.gpu.units or not (more := next(self._blocks, 0)):
                return waves, launched[: common.THREADS // self._lanes]
            self._per_unit = more

    def _unlike_host(self, kind: Kind) -> list[str]:
        """The operations whose sample is wrong."""
        words = array.array("Q", self.gpu.read(self._samples, common.THREADS * SAMPLE_WORDS * 8))

        def is_wrong(place: int, thread: int) -> bool:
            code, gives, answer, _families, partner = kind.operations[place]
            threads = [thread, *([partner(thread)] if partner else [])]
            given = (words[each * SAMPLE_WORDS : each * SAMPLE_WORDS + 3] for each in threads)
            right = answers.of(code, gives, answer, *given) if answer else None
            return right not in (None, words[thread * SAMPLE_WORDS + 3 + place])

        threads = SAMPLED[:2] if kind.kernel == "registers" else SAMPLED  # its answer is long to work out
        return [each.code for place, each in kind.of(self.family).items() if any(is_wrong(place, t) for t in threads)]

    def test(self, kind: Kind, seed: int, before: Callable[[], object] = lambda: None) -> dict[str, Any]:
        waves, sampled = self._everywhere(kind, seed, before)
        digests, outvoted = vote(waves)
        if digests is None:
            return {"digest": None, "wrong": [], "unlike_host": []}
        unlike = [] if set(sampled) & set(outvoted) else self._unlike_host(kind)  # else the vote has explained it
        again: Counter[int] = Counter()
        for _each in range(REPEATS if outvoted else 0):
            repeated = self._everywhere(kind, seed, before)[0]
            again.update({wave.unit for wave in repeated if wave.digest != digests[wave.number]})
        wrong = [self._fault(unit, outvoted, again[unit]) for unit in dict.fromkeys(wave.unit for wave in outvoted)]
        digest = hashlib.sha256(repr(digests).encode()).hexdigest()[:16]
        return {"digest": digest, "wrong": wrong, "unlike_host": unlike}

    def _fault(self, unit: int, outvoted: list[Wave], again: int) -> dict[str, Any]:
        own = [wave for wave in outvoted if wave.unit == unit and not wave.has_moved]
        name = common.unit_name(self.device.arch, unit) if own else None
        return {"unit": name, "simds": sorted({wave.simd for wave in own if name}), "again": again, "tries": REPEATS}


def _is_clean(kinds: dict[str, Any]) -> bool:
    return all(each["digest"] and not each["wrong"] and not each["unlike_host"] for each in kinds.values())


def _seeds(first: int, seconds: float) -> Iterator[int]:
    """The seeds for ``seconds`` of passes. Each is a valid seed for a run, so one pass can reproduce any finding."""
    end, seed = time.monotonic() + seconds, first
    while seed == first or time.monotonic() < end:
        yield seed
        seed = (seed * 1664525 + 1013904223) % SEEDS


def sweep(device: Device, code: Mapping[str, bytes], seconds: float = 0, sample: int = 0) -> dict[str, Any]:
    """Once, or for ``seconds`` with further seeds. In a burn-in's ``sample``, each kind follows a step of load."""
    with contextlib.ExitStack() as held:
        own = Sweep(device, code, held)
        before = held.enter_context(dense.load_steps(device)) if sample else lambda: None
        digests, passes, first = None, 0, (device.seed + sample * 0x9E3779B9) % SEEDS
        for seed in _seeds(first, seconds):
            kinds = {kind.title: {**own.test(kind, seed, before), "seed": seed} for kind in own.kinds}
            digests, passes = digests or {title: each["digest"] for title, each in kinds.items()}, passes + 1
            if not _is_clean(kinds):
                break
    places = set.intersection(*own.places.values())
    units = set.intersection(*({unit for unit, _simd in each} for each in own.places.values()))
    covered = {"units": own.gpu.units, "units_tested": len(units), "simds_tested": len(places)}
    found = {"kinds": kinds, "digests": digests, "seed": first, "passes": passes}
    return {**found, **(covered if own.is_known else {"units": None})}
