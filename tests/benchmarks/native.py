"""The native back end against its targets, on this machine's first GPU: python -m tests.benchmarks.native

Run it on an idle GPU, with a Python that has PyTorch, for the back end that it is compared with. It needs no Ansible.
Under CUDA, nvrtc and cuBLAS must be in /usr/local/cuda or on LD_LIBRARY_PATH. The exit status says if all targets hold.
"""

import argparse
import ctypes
import json
import random
import statistics
import sys

from plugins.module_utils._measure.kernels import request, verify
from plugins.module_utils._measure.kernels.checks.suite import suite
from plugins.module_utils._measure.kernels.program.device import Device
from plugins.module_utils._measure.kernels.program.native import compiler, exact, gpu, memory, source
from plugins.module_utils._node.facts.node import gather

from .kernels import judged, python, show, timed

# The least that any program must do: start Python, and open the GPU.
FLOOR = """
import ctypes, sys
runtime, handle = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
if "libcuda" in sys.argv[1]:
    assert not (runtime.cuInit(0) or runtime.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0))
else:
    assert not (runtime.hipInit(0) or runtime.hipMalloc(ctypes.byref(handle), ctypes.c_size_t(4)))
"""
STANDARD = """
import json, sys
from plugins.module_utils._node.facts.node import gather
from plugins.module_utils._measure.kernels.verify import verify
print(json.dumps(verify({"devices": ["0"], **json.loads(sys.argv[1])}, gather)))
"""

# An arithmetic fault that the test code does not know about. It changes each result before the comparison.
LAST_PRODUCT = "    Unit* unit = units + unit_id();\n"
FLAW = """
__device__ int flaw[7];  // the unit, wave and tile, or -1 for any; then the type, the element's row and column, the bit
__device__ u32 struck;
KERNEL plant(const int* values) { if (!THREAD) for (int i = 0; i < 7; i++) flaw[i] = values[i]; }
KERNEL where(u32* unit) { *unit = struck; }
"""
STRIKE = """
    if ((flaw[0] < 0 || flaw[0] == unit_id()) && (flaw[1] < 0 || flaw[1] == THREAD / LANES)
        && (flaw[2] < 0 || flaw[2] == tile) && flaw[3] == type)
      for (int i = 0; i < HELD; i++)
        if (row_of(lane, i) == flaw[4] && column_of(lane, i) == flaw[5])
          sums[i] = __uint_as_float(__float_as_uint(sums[i]) ^ 1u << flaw[6]), struck = unit_id();
"""


def speeds(runtime, runs):
    """Time FLOOR and the two back ends in turn, each in a fresh process. The first round only warms the caches."""
    rounds = []
    for _ in range(runs + 1):
        row = {"floor": {"seconds": timed(python, FLOOR, runtime)[0]}}
        for name, arguments in (("native", {"backend": "native"}), ("torch", {"python": sys.executable})):
            seconds, output = timed(python, STANDARD, json.dumps(arguments))
            result = json.loads(output)
            [figures] = result["measurements"]["gpus"].values()
            row[name] = {"seconds": seconds, "verdict": result["verdict"], **figures}
        shown = ("seconds", "bf16_tflops", "copy_gb_s")
        print(*(f"{name} {[round(part[k], 2) for k in shown if k in part]}" for name, part in row.items()), flush=True)
        rounds.append(row)
    return rounds[1:]


def flawed(device):
    """The device, with kernels rebuilt so that a fault can be planted in them."""
    assert source.SOURCE.count(LAST_PRODUCT) == source.SOURCE.count("#define MULTIPLY") == 1
    text = source.SOURCE.replace("#define MULTIPLY", f"{FLAW}#define MULTIPLY")
    source.SOURCE = text.replace(LAST_PRODUCT, STRIKE + LAST_PRODUCT)
    return device._replace(code=compiler.build(device.arch))


def product_faults(record, device, rng, count):
    """How many single-bit flips were found, and how many faulty compute units."""
    opened, problems = gpu.select(device), exact.problems(device, 0)
    problem = problems[exact.LARGE]

    def run(unit, wave, tile):
        kind = exact.KERNEL_TYPES[rng.choice(list(exact.types(device)))]
        row, column = rng.randrange(16), rng.randrange(16)
        with opened.holding(bytes((ctypes.c_int * 7)(unit, wave, tile, kind, row, column, rng.randrange(32)))) as at:
            opened.launch("plant", 1, at)
            value = exact.prove(device, problems)
            opened.launch("where", 1, at)
            struck = int.from_bytes(opened.read(at, 4), "little")
        [finding] = [each for each in judged(record, "exact", value)["findings"] if each["check"] == "compute.exact"]
        top, left = divmod(tile, problem.side // 16)
        element = f"element ({16 * top + row}, {16 * left + column})"
        named = f"on compute unit [{source.unit_name(device.arch, struck if unit < 0 else unit)}]:"
        return (
            finding["status"] == "fail" and named in finding["summary"] and (tile < 0 or element in finding["summary"])
        )

    units = list(exact._run(opened, device, "float32", problem, opened.units))
    waves = exact.BLOCKS_PER_UNIT * opened.units * source.THREADS // 64
    flips = sum(run(-1, rng.randrange(waves), rng.randrange(problem.side**2 // 256)) for _ in range(count))
    return flips, sum(run(rng.choice(units), -1, -1) for _ in range(count))


def memory_faults(record, device, rng, count):
    """Flip one bit in GPU memory, after either pattern was written."""
    real, tested, found = memory.fill, record.values("pattern", device.key)[0]["tested_bytes"], 0

    def fill(opened, block, inverted):
        real(opened, block, inverted)
        if inverted == fault["inverted"] and 0 <= fault["offset"] - block.offset < block.size:
            address = block.address + fault["offset"] - block.offset
            word = int.from_bytes(opened.read(address, 8), "little") ^ 1 << fault["bit"]
            opened.runtime.call("copy_to_gpu", address, word.to_bytes(8, "little"), 8, None)
            opened.wait()

    memory.fill = fill
    for _ in range(count):
        offset = rng.randrange(int(0.999 * tested) // 8) * 8  # this process has a little more or less memory free
        fault = {"offset": offset, "bit": rng.randrange(64), "inverted": rng.random() < 0.5}
        value = memory.pattern(device, device.total_bytes)
        named = value["wrong"] == [{"offset": offset, "bits": [fault["bit"]]}]
        found += named and judged(record, "pattern", value)["verdict"] == "fail"
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--faults", type=int, default=200, help="of each kind")
    options = parser.parse_args()
    record = verify.observe(request.parse({"backend": "native", "devices": ["0"]}, suite.ids), gather)
    for finding in verify.judge(record)["findings"]:
        print(f"{finding['status']:7} {finding['check']:17} {finding['summary']}")
    print(*(f"{event['step']} {event['seconds']:.2f} s;" for event in record.every("step")))
    [[found]] = record.devices.values()
    device, rounds = Device(**found), speeds(record.first("native")["libraries"]["runtime"], options.runs)

    def median(part, name):
        return statistics.median(each[part][name] for each in rounds)

    ours, floor, torch = (median(part, "seconds") for part in ("native", "floor", "torch"))
    [pattern] = record.values("pattern", device.key)
    share = pattern["tested_bytes"] / pattern["free_bytes"]
    rows = [
        ("time / floor", f"{ours:.2f} s / {floor:.2f} s = {ours / floor:.2f}", ours <= 3 * floor),
        ("torch / time", f"{torch:.2f} s / {ours:.2f} s = {torch / ours:.2f}", torch >= 3.5 * ours),
        ("memory checked", f"{share:.1%} of {pattern['free_bytes'] >> 20:,} MiB", share >= 0.98),
    ]
    for name in ("bf16_tflops", "copy_gb_s"):
        ours, torch, figures = median("native", name), median("torch", name), [each["native"][name] for each in rounds]
        spread = (max(figures) - min(figures)) / ours
        rows.append((name, f"{ours:.4g} / {torch:.4g} = {ours / torch:.1%}", ours >= 0.97 * torch))
        rows.append((f"{name} spread", f"{spread:.1%}", spread < 0.03))
    passed = sum(each["native"]["verdict"] == "pass" for each in rounds)
    digests = {each["native"]["dense_digest"] for each in rounds}
    rows.append(("runs that pass", f"{passed} of {len(rounds)}; digests: {digests}", passed == len(rounds)))
    print(f"\n{device.name}, {record.survey['version']}")
    held = [show(*row) for row in rows]
    device, rng = flawed(device), random.Random(1)
    counts = (
        *product_faults(record, device, rng, options.faults),
        memory_faults(record, device, rng, options.faults),
    )
    for name, found in zip(("flips in products", "flawed units", "flips in memory"), counts):
        held.append(show(name, f"{found} of {options.faults}", found == options.faults))
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
