"""The torch back end against plain torch, on this machine's first GPU: python -m tests.benchmarks.kernels

Run it with a Python that has PyTorch, on an idle GPU. It needs no Ansible. The exit status says if all targets hold.
"""

import argparse
import dataclasses
import json
import random
import statistics
import subprocess
import sys
import time

from plugins.module_utils._measure.kernels import request, verify
from plugins.module_utils._measure.kernels.checks.suite import suite
from plugins.module_utils._measure.kernels.program.device import COPIES, PRODUCTS, Device
from plugins.module_utils._node.facts.node import gather

FLOOR = "import sys, torch; torch.ones(1, device=sys.argv[1]).item()"

# What one would write by hand: output allocated once, a warm-up, and the device's clock around the whole loop.
# It uses the same sizes, repeat counts and pauses as our kernels.
PLAIN = """
import json, sys, time, torch
where, side, size, loops = sys.argv[1], *map(json.loads, sys.argv[2:])
def seconds(work, warm_up, repeats):
    for _ in range(warm_up):
        work()
    if where == "cpu":
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        return (time.perf_counter() - start) / repeats
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(repeats):
        work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / repeats
a, b, out = torch.randn(3, side, side, device=where, dtype=torch.bfloat16)
def burst():
    time.sleep(loops[2][1])
    return seconds(lambda: torch.mm(a, b, out=out), *loops[0])
tflops = 2 * side**3 / min(burst() for _ in range(loops[2][0])) / 1e12
source, target = torch.randn(2, size // 4, device=where)
gb_s = 2 * size / seconds(lambda: target.copy_(source), *loops[1]) / 1e9
print(json.dumps({"bf16_tflops": tflops, "copy_gb_s": gb_s}))
"""


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def python(*arguments):
    return subprocess.run([sys.executable, "-c", *map(str, arguments)], check=True, stdout=subprocess.PIPE).stdout


def speeds(where, runs):
    """Time torch's bare start, our kernels and the plain loops, each in a new process. Round 1 only warms caches."""
    from plugins.module_utils._measure.kernels.program.pytorch import products

    asked = request.parse({"python": sys.executable, "devices": [where]}, suite.ids)
    loops = json.dumps([PRODUCTS, COPIES, [products.BURSTS, products.REST_S]])
    rounds = []
    for _ in range(runs + 1):
        floor_s = timed(python, FLOOR, where)[0]
        ours_s, record = timed(verify.observe, asked, gather)
        result = verify.judge(record)
        if not record.every("step"):
            sys.exit(result["findings"][0]["summary"])
        [(key, figures)] = result["measurements"]["gpus"].items()
        device = Device(**record.devices[key][0])
        plain = json.loads(python(PLAIN, where, device.side, device.copy_bytes, loops))
        steps = " ".join(f"{event['step']} {event['seconds']:.2f}" for event in record.every("step"))
        print(
            f"floor {floor_s:.2f} s, ours {ours_s:.2f} s ({steps}), {result['verdict']};",
            *(f"{name} {figures[name]} (plain {plain[name]:.4g})" for name in plain),
            flush=True,
        )
        rounds.append({"floor_s": floor_s, "ours_s": ours_s, "plain": plain, "verdict": result["verdict"], **figures})
    return rounds[1:], record, device


def judged(record, step, value):
    """Judge a one-device record again, with this step's value replaced."""
    events = [{**each, "value": value} if each.get("step") == step else each for each in record.events]
    return verify.judge(dataclasses.replace(record, events=events))


def injected(record, device, count):
    """Flip one random bit in each of ``count`` runs of each kernel. It counts if the check fails and locates it."""
    from plugins.module_utils._measure.kernels.program.pytorch import memory, products
    from tests.support.faulty_torch import faults

    active, rng = [], random.Random(1)
    faults.install(active)

    def run_step(step, function, *arguments):
        value = function(device, *arguments)
        return value, judged(record, step, value)

    def product_is_named(value, fault):
        row, column = divmod(fault["struck"]["index"], fault["struck"]["shape"][1])
        return [(wrong["row"], wrong.get("column")) for wrong in value["wrong"]] == [(row, column)]

    def word_is_named(value, fault):
        words = fault["struck"]["shape"][0]
        offset = (fault["call"] * words + fault["struck"]["index"]) * 8 % value["tested_bytes"]
        return value["wrong"] == [{"offset": offset, "bits": [fault["struck"]["bit"]]}]

    for step, function, arguments, is_named in (
        ("exact", products.exact, (), product_is_named),
        ("pattern", memory.pattern, (device.total_bytes,), word_is_named),
    ):
        active[:] = [counter := {"do": "flip", "in": step, "call": -1}]
        assert run_step(step, function, *arguments)[1]["verdict"] != "fail"
        found = 0
        for _ in range(count):
            place = {"call": rng.randint(0, counter["seen"]), "at": rng.random(), "bit": rng.randrange(64)}
            active[:] = [fault := {"do": "flip", "in": step, **place}]
            value, result = run_step(step, function, *arguments)
            found += result["verdict"] == "fail" and is_named(value, fault)
        yield step, found


def show(name, figure, holds):
    print(f"{name:20} {'ok  ' if holds else 'MISS'} {figure}", flush=True)
    return holds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="cuda:0 also on ROCm; cpu only tries the benchmark out")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--faults", type=int, default=200, help="bit flips in products, and as many in memory")
    options = parser.parse_args()
    rounds, record, device = speeds(options.device, options.runs)

    def median(name, part=None):
        return statistics.median((each[part] if part else each)[name] for each in rounds)

    ours_s, floor_s = median("ours_s"), median("floor_s")
    rows = [("wall time", f"{ours_s:.2f} s / {floor_s:.2f} s = {ours_s / floor_s:.2f}", ours_s <= 1.6 * floor_s)]
    for name in ("bf16_tflops", "copy_gb_s"):
        ours, plain, figures = median(name), median(name, "plain"), [each[name] for each in rounds]
        spread = (max(figures) - min(figures)) / ours
        rows.append((name, f"{ours:.4g} / {plain:.4g} = {ours / plain:.1%}", ours >= 0.97 * plain))
        rows.append((f"{name} spread", f"{spread:.1%}", spread < 0.03))
    passed = sum(each["verdict"] == "pass" for each in rounds)
    digests = {each["dense_digest"] for each in rounds}
    rows.append(("runs that pass", f"{passed} of {len(rounds)}; digests: {digests}", passed == len(rounds)))
    print(f"\n{device.name}, torch {record.first('torch')['version']}")
    held = [show(*row) for row in rows]
    for step, found in injected(record, device, options.faults):
        held.append(show(f"flips in {step}", f"{found} of {options.faults}", found == options.faults))
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
