"""What the sweep finds on this machine's first GPU: python -m tests.benchmarks.sweep

Faults are compiled into the operands, the results and the LDS, and never into the comparison. Up to a third of the
units each get a fault of their own in one run, and the sweep must name just those. It needs no Ansible and no PyTorch.
A control, which shares neither the sweep's digest nor its vote, decides which stuck bits change a result.
"""

import argparse
import contextlib
import itertools
import random
import re
import struct
import sys
import time
from typing import NamedTuple

from plugins.module_utils._measure.kernels import request, verify
from plugins.module_utils._measure.kernels.checks.suite import suite
from plugins.module_utils._measure.kernels.program.device import Device
from plugins.module_utils._measure.kernels.program.native import compiler
from plugins.module_utils._measure.kernels.program.native import source as common
from plugins.module_utils._measure.kernels.program.native.sweep import answers, run, source
from plugins.module_utils._node.facts.node import gather

from .kernels import judged, show

RESULT, IN_LDS = -1, -2  # in place of an operand's word
PERIOD = 100_000
CONTROL_SEEDS = 25  # if a stuck bit changes a result with any of them, the sweep must find it in one pass
SIZES = {"Four": 16, "Two": 8, "Doubles2": 16, "Halves": 2, "Shorts": 2, "Brains": 2, "Floats": 4, "Ints": 4}
SIZES.update({"Doubles": 8, "float": 4, "int": 4, "double": 8, "long": 8})
FLAWS = r"""
// With a period, it strikes in any lane, whenever the operands' bits under the masks make one pattern in so many.
struct Flaw { int operation, word, bit, value, thread, period; u64 masks[3]; };
__device__ Flaw flaws[4096];
__device__ u32 result_bits[64];
KERNEL plant(const Flaw* given) { flaws[THREAD] = given[THREAD]; }
KERNEL widths(u32* out) { if (THREAD < 64) out[THREAD] = result_bits[THREAD]; }

template <class T> INLINE T stuck(T value, int bit, int to) {
  u64 words[(sizeof(T) + 7) / 8] = {};
  COPY(words, &value, sizeof value);
  _Pragma("unroll") for (int i = 0; i < (int)(sizeof words / 8); i++) {
    u64 one = i == bit / 64 ? 1ull << bit % 64 : 0;
    words[i] = to < 0 ? words[i] ^ one : to ? words[i] | one : words[i] & ~one;
  }
  return as<T>(words);
}
#define OPERATION(number, ...) u64 result##number; { \
  u64 given[sizeof x / 8], pattern = flaw.thread; \
  bool strikes = flaw.operation == number && flaw.thread == threadIdx.x; \
  if (flaw.operation == number && flaw.period) { \
    _Pragma("unroll") for (int i = 0; i < 3 && i < (int)(sizeof x / 8); i++) \
      pattern = scramble(pattern + (x[i] & flaw.masks[i])); \
    strikes = pattern % flaw.period == 0; \
  } \
  _Pragma("unroll") for (int i = 0; i < (int)(sizeof x / 8); i++) \
    given[i] = strikes && flaw.word == i ? stuck(x[i], flaw.bit, flaw.value) : x[i]; \
  { const u64* x = given; \
    auto value = __VA_ARGS__; \
    if (!turn) result_bits[number] = 8 * sizeof value; \
    result##number = bits(strikes && flaw.word == -1 ? stuck(value, flaw.bit, flaw.value) : value); } }
"""
IN_THE_LDS = r"""
  const Flaw& flaw = flaws[unit_id()];
  if (flaw.word == -2 && flaw.thread % 256 == threadIdx.x)
    lds[flaw.thread] = stuck(lds[flaw.thread], flaw.bit, flaw.value);
"""


class Flaw(NamedTuple):
    operation: int = -1
    word: int = 0
    bit: int = 0
    value: int = 0  # the value at which the bit is stuck, or -1 to flip it
    thread: int = 0  # for a fault in the LDS, the index of a pair of words
    period: int = 0
    masks: tuple[int, int, int] = (0, 0, 0)

    def packed(self):
        return struct.pack("<6i3Q", *self[:6], *self.masks)


def flawed_text():
    text = re.sub(r"#define OPERATION.*\n", "", source.text(*source.KERNELS))
    for anchor, more in (
        ("struct Wave {", None),
        ("  Words* scratch =", "  const Flaw flaw = flaws[unit_id()];\n"),
        ('  __syncthreads();\n  _Pragma("unroll 1") for (u32 i = threadIdx.x; i < pairs', IN_THE_LDS),
    ):
        assert anchor in text, anchor
        text = text.replace(anchor, f"{more or FLAWS}{anchor}")
    return text


def control_text():
    """The flawed sweep with a full hash of every result, in place of the quick digest that is under test."""
    text = flawed_text()
    for quick, full in (
        ("(folded << 7 | folded >> 57) ^ word", "scramble(folded + word)"),
        ("(digest << 23 | digest >> 41) * STRIDE + result##number", "scramble(digest + result##number)"),
    ):
        assert quick in text, quick
        text = text.replace(quick, full)
    return text


def operand_bits(code):
    """Each word that the code reads, and how many of its bits."""
    sizes = [(struct.calcsize(form), word) for form, word in answers.named(code)]
    for name, count, word in re.findall(r"AS\((\D+)(\d*), (\d+)\)", code):
        sizes.append((SIZES.get(name + count) or SIZES[name] * int(count), word))
    found = {}
    for size, first in sizes:
        for place in range(0, size, 8):
            word = int(first) + place // 8
            found[word] = max(found.get(word, 0), 8 * min(8, size - place))
    return found


class FlawedSweep(run.Sweep):
    """The sweep, compiled from a text that has the flaws."""

    def __init__(self, device, text, held):
        code = compiler.compile_text(device.arch, text)
        super().__init__(device, dict.fromkeys(source.KERNELS, code), held)
        self.module = self.gpu.module_of(code)
        self.plant({})

    def plant(self, flaws):
        table = b"".join(flaws[unit].packed() if unit in flaws else NO_FLAW for unit in range(common.UNIT_IDS))
        with self.gpu.holding(table) as address:
            self.gpu.launch("plant", common.UNIT_IDS, address, module=self.module)
            self.gpu.wait()

    def changed_units(self, kind, seed, flaws):
        """The units whose digests differ from those of the units with no flaw. This uses no vote and no check."""
        self.plant(flaws)
        waves, _sampled = self._everywhere(kind, seed, lambda: None)
        sound = {(wave.number, wave.digest) for wave in waves if wave.unit not in flaws}
        return {wave.unit for wave in waves if (wave.number, wave.digest) not in sound}


class Bench:
    def __init__(self, record, device, held):
        self.record, self.rng, self.wrongly_blamed = record, random.Random(1), 0
        self.own, self.control = (FlawedSweep(device, text, held) for text in (flawed_text(), control_text()))
        self.own.test(self.own.kinds[0], 0)
        self.units = sorted({unit for unit, _simd in self.own.places[self.own.kinds[0].title]})

    def batches(self, flaws):
        """The flaws by compute unit, for a third of the units at a time."""
        step = len(self.units) // 3
        for start in range(0, len(flaws), step):
            yield dict(zip(self.rng.sample(self.units, step), flaws[start : start + step]))

    def result_bits(self, kind):
        self.own.plant({})
        self.own.test(kind, 0)
        with self.own.gpu.zeros(256) as address:
            self.own.gpu.launch("widths", 64, address, module=self.own.module)
            return struct.unpack("<64I", self.own.gpu.read(address, 256))

    def missed(self, kind, flaws):
        """The flaws whose compute unit the sweep does not name. Each run has a new seed."""
        found = []
        for planted in self.batches(flaws):
            self.own.plant(planted)
            result = self.own.test(kind, self.rng.getrandbits(32))
            named = {each["unit"] for each in result["wrong"]} if self.fails(kind, result) else set()
            names = {common.unit_name(self.own.device.arch, unit): flaw for unit, flaw in planted.items()}
            self.wrongly_blamed += len(named - set(names))
            found += [flaw for name, flaw in names.items() if name not in named]
        return found

    def without_effect(self, kind, flaws):
        """The flaws that change no bit of any result in the control, with any of its seeds."""
        for _each in range(CONTROL_SEEDS):
            left = []
            for planted in self.batches(flaws):
                changed = self.control.changed_units(kind, self.rng.getrandbits(32), planted)
                left += [flaw for unit, flaw in planted.items() if unit not in changed]
            flaws = left
        return flaws

    def fails(self, kind, result):
        (value,) = self.record.values("sweep", self.own.device.key)
        return (
            judged(self.record, "sweep", {**value, "kinds": {kind.title: {**result, "seed": 0}}})["verdict"] == "fail"
        )

    def stuck_bits(self, kind):
        """Every operand and result bit of each operation, stuck at 0 and at 1."""
        widths, flaws = self.result_bits(kind), []
        for place, operation in kind.of(self.own.family).items():
            words = {**operand_bits(operation.code), RESULT: widths[place]}
            flaws += [
                Flaw(place, word, bit, value, self.rng.randrange(common.THREADS))
                for word, bits in words.items()
                for bit, value in itertools.product(range(bits), (0, 1))
            ]
        return flaws

    def rare(self):
        kind = self.rng.choice([each for each in self.own.kinds if each.kernel in ("floats", "integers", "matrix")])
        place, operation = self.rng.choice(list(kind.of(self.own.family).items()))
        words = operand_bits(operation.code)
        masks = tuple((1 << words.get(word, 0)) - 1 for word in range(3))
        flaw = Flaw(place, RESULT, self.rng.randrange(32), -1, self.rng.getrandbits(30), PERIOD, masks)
        if missed := self.missed(kind, [flaw]):
            print(f"  not found: {operation.code}")
        return not missed

    def in_lds(self):
        (kind,) = (each for each in self.own.kinds if "lds_pairs" in each.operations[0].code)
        pair = self.rng.randrange(self.own.gpu.lds_bytes // 16)
        return not self.missed(kind, [Flaw(-1, IN_LDS, self.rng.randrange(128), self.rng.randrange(2), pair)])


NO_FLAW = Flaw().packed()


def describe(kind, flaws):
    for (place, word, value), own in itertools.groupby(
        sorted(flaws, key=lambda each: (each.operation, each.word, each.value, each.bit)),
        lambda each: (each.operation, each.word, each.value),
    ):
        runs = itertools.groupby(enumerate(each.bit for each in own), lambda pair: pair[1] - pair[0])
        spans = [[bit for _number, bit in bits] for _key, bits in runs]
        bits = ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
        yield f"    {kind.operations[place].code}: {'result' if word == RESULT else f'word {word}'} {bits} at {value}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=200, help="how many rare faults, and how many LDS faults")
    parser.add_argument("--seeds", type=int, default=1000)
    options = parser.parse_args()
    record = verify.observe(request.parse({"backend": "native", "devices": ["0"]}, suite.ids), gather)
    print(*(each["summary"] for each in verify.judge(record)["findings"] if each["check"] == "compute.sweep"))
    [[found]] = record.devices.values()
    device = Device(**found)
    device = device._replace(code=compiler.build(device.arch))
    code = {kernel: compiler.build_sweep(device.arch, kernel) for kernel in source.KERNELS}
    began, seeds = time.monotonic(), [random.getrandbits(32) for _each in range(options.seeds)]
    verdicts = [judged(record, "sweep", run.sweep(device._replace(seed=seed), code))["verdict"] for seed in seeds]
    alarms, each_ms = [seed for seed, v in zip(seeds, verdicts) if v != "pass"], 1000 * (time.monotonic() - began)
    rows = [("false alarms", f"{alarms} in {len(seeds)} seeds, of {each_ms / len(seeds):.0f} ms each", not alarms)]
    with contextlib.ExitStack() as held:
        bench, planted, misses, idle, unseen = Bench(record, device, held), 0, 0, 0, 0
        for kind in bench.own.kinds:
            flaws = bench.stuck_bits(kind)
            unnamed, harmless = set(bench.missed(kind, flaws)), set(bench.without_effect(kind, flaws))
            missed = unnamed - harmless
            print(f"{kind.title}: {len(flaws)} stuck bits, {len(missed)} missed, {len(harmless)} change no result")
            lines = [*(f"    MISSED {line.strip()}" for line in describe(kind, missed)), *describe(kind, harmless)]
            print(*lines, sep="\n", flush=True)
            planted, misses, idle = planted + len(flaws), misses + len(missed), idle + len(harmless)
            unseen += len(harmless - unnamed)
        rows.append(("stuck bits", f"{planted - idle - misses} of {planted - idle}; {idle} change nothing", not misses))
        rows.append(("not seen by control", f"{unseen} of the stuck bits that the sweep found", not unseen))
        for name, trial in (("rare faults", bench.rare), ("LDS bits", bench.in_lds)):
            count = sum(trial() for _each in range(options.faults))
            rows.append((name, f"{count} of {options.faults}", count == options.faults))
        rows.append(("sound units named", str(bench.wrongly_blamed), not bench.wrongly_blamed))
    print(f"\n{device.name}, {record.survey['version']}")
    return not all([show(*row) for row in rows])  # noqa: C419 (each is shown)


if __name__ == "__main__":
    sys.exit(main())
