#!/usr/bin/python3
"""Stands in for rvs, TransferBench or agfhc, by the name that it is started under. tests/support/vendor.py installs it.

The lines follow the captures and the tools' sources; the speeds are made up. AGFHC is not public, so its lines are
only those that AMD's guide shows. The GPUs come from the KFD topology.
"""

import json
import os
import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(os.path.realpath(__file__))
SETTINGS = json.loads(HERE.with_name("vendor-stand-in.json").read_text())
ROOT = Path(SETTINGS["root"])
VERSION = SETTINGS["rvs_version"]


class Gpu(NamedTuple):
    number: int
    node: int
    id: int
    bdf: str
    device: int

    def __str__(self):
        return f"[GPU:: {self.node} - {self.id:5} - {self.bdf}]"


def find_gpus():
    found = []
    for folder in sorted(ROOT.glob("sys/class/kfd/kfd/topology/nodes/*"), key=lambda path: int(path.name)):
        if (folder / "properties").is_file() and (gpu_id := int((folder / "gpu_id").read_text())):
            own = {key: int(value) for key, value in map(str.split, (folder / "properties").read_text().splitlines())}
            place = own["location_id"]
            bdf = f"{own['domain']:04x}:{place >> 8:02x}:{place >> 3 & 31:02x}.{place & 7}"
            found.append(Gpu(len(found), int(folder.name), gpu_id, bdf, own["device_id"]))
    visible = os.environ.get("ROCR_VISIBLE_DEVICES")
    return [gpu for gpu in found if visible is None or str(gpu.number) in visible.split(",")]


GPUS = find_gpus()
WORKING = [gpu for gpu in GPUS if gpu.number != SETTINGS["missing_gpu"]]


def work():
    sys.stdout.flush()
    time.sleep(SETTINGS["seconds"])
    if SETTINGS["cut_off"]:
        sys.exit(0)


def speed(gpu):
    return 0.5 if gpu.number == SETTINGS["slow_gpu"] else 1 + gpu.number / 1000


def rate(source, target, usual):
    path = [source.number, target.number]
    share = 0 if path == SETTINGS["dead_path"] else 0.5 if path == SETTINGS["slow_path"] else 1
    return share * SETTINGS["link_share"] * (usual + (source.number - target.number) / 10)


def pairs():
    return [(source, target) for source in WORKING for target in WORKING if source != target]


# rvs


def result(message):
    seconds, micro = divmod(time.monotonic_ns() // 1000, 10**6)
    print(f"[RESULT] [{seconds:6}.{micro:<6}] {message}")


def rvs_error(message, where="[CLI]"):
    sys.stdout.flush()
    print(f"RVS-ERROR {where} {message}", file=sys.stderr)
    return 255


def gst(say, action):
    target, met = int(action["target_stress"]), []
    for gpu in WORKING:
        gflops = int(1.2 * (target or 900000) * speed(gpu))
        met.append(gflops >= target)
        say(f"[GPU:: {gpu.id:5}] Start of GPU ramp up")
        say(f"[GPU:: {gpu.id:5}] GFLOPS {gflops // 2}")
        say(f"[GPU:: {gpu.id:5}] End of GPU ramp up")
        say(f"[GPU:: {gpu.id:5}] GFLOPS {gflops} Target GFLOPS: {target} met: {str(met[-1]).upper()}")
    return all(met)


def iet(say, action):
    for gpu in WORKING:
        say(f"[GPU:: {gpu.id:5}] Power(W) {int(action['target_power']) * speed(gpu):f}")
    for gpu in WORKING:
        say(f"[GPU:: {gpu.id:5}] pass: {str(speed(gpu) >= 1).upper()}")
    return all(speed(gpu) >= 1 for gpu in WORKING)


def mem(say, _action):
    """A test with errors leaves out its PASS, and the action passes all the same."""
    say("mem   The following memory tests will run")
    result("=============== Test 1  [Walking 1 bit]\n")
    result("=============== Test 2  [Own address test]\n")
    for gpu in WORKING:
        say("mem Test 1: Change one bit memory addresss ")
        say("mem Test 1 : PASS")
        say("mem Test 2: Each Memory location is filled with its own address")
        if gpu.number != SETTINGS["bad_memory"]:
            say("mem Test 2 : PASS")
        say(f"mem Test 11: elapsedtime = 6390.423828 bandwidth = {2003 * speed(gpu):f}GB/s ")
        say("mem Test 11 : PASS ")
    return True


def pebb(say, _action):
    for gpu in WORKING:
        say(f"pcie-bandwidth [CPU:: 0] {gpu} distance:20 PCIe:20")
    for place, gpu in enumerate(WORKING, 1):
        figures = "h2d::true d2h::false 57.708 GBps duration: 0.204671 secs"
        say(f"pcie-bandwidth [{place:2}/{len(WORKING)}] [CPU:: 0] {gpu} {figures}")
    return True


def pbqt(say, action):
    peers = [pair for pair in pairs() if [gpu.number for gpu in pair] != SETTINGS["no_peers"]]
    for source, target in pairs():
        say(f"p2p {source} {target} peers:{str((source, target) in peers).lower()} distance:15 xGMI:15")
    if action.get("test_bandwidth") != "true":
        return VERSION != "1.5.122"  # pbqt.so/src/action_run.cpp at e8ea5394
    for place, (source, target) in enumerate(peers, 1):
        figures = f"bidirectional: false {rate(source, target, 61.3):.3f} GBps duration: 0.227452 secs"
        say(f"p2p-bandwidth[{place:2}/{len(peers)}] {source} {target} {figures}")
    return bool(peers)


def gpup(say, _action):
    for gpu in WORKING:
        say(f"gpup {gpu.id} device_id {gpu.device}")
    return True


def peqt(say, action):
    passed = not fails(action)
    say(f"peqt {str(passed).lower()}")
    return passed


def babel(say, _action):
    for gpu in WORKING:
        say(f"[GPU:: {gpu.id}] Starting the Babel memory stress test")
        print(f"{gpu.id:<12}Copy        6224488.986    6224488.986    6037686.546    6150313.849")
    return True


def fails(action):
    """``failed_action`` is a name, or True for each config's first."""
    return SETTINGS["failed_action"] == action["name"] or (SETTINGS["failed_action"] is True and action["first"])


def rvs_table(verdicts):
    thick, thin = "+" + "=" * 69 + "+", "+" + "-" * 69 + "+"
    print(thick, f"|{'ROCm Validation Suite (RVS) Summary':^69}|", thick, f"|{'System Overview':^69}|", thin, sep="\n")
    rows = [("RVS version", VERSION), ("GPUs", str(len(GPUS))), ("GPU Name - GPU ID", ""), ("ID - Node ID - BDF", "")]
    for start in range(0, len(GPUS), 2):
        two = GPUS[start : start + 2]
        rows.append([*(f"AMD Instinct - {gpu.id}" for gpu in two), ""])
        rows.append([*(f"{gpu.number} - {gpu.node} - {gpu.bdf}" for gpu in two), ""])
    for row in rows:
        print(f"\r| {row[0]:32} | {row[1]:32} |")
    print(thick, f"| {'Action Name':32} | {'Module':14} | {'Result':14}  |", thick, sep="\n")
    for action, passed in verdicts:
        verdict = f"\033[32m{'PASS':14}" if passed else f"\033[31m{'FAIL':14}"
        print(f"| {action['name']:32} | {action['module'].upper():14} | {verdict}\033[0m  |")
    print(thin)


def rvs(arguments):
    if arguments == ["-g"]:
        print(f"\nROCm Validation Suite (version {VERSION})\n")
        print("Supported GPUs available:" if GPUS else "\nNo supported GPUs available.")
        for gpu in GPUS:
            print(f"{gpu.bdf} - GPU[{gpu.node:2} - {gpu.id:5}] AMD Instinct (Device {gpu.device})")
        return 0
    if len(arguments) != 2 or arguments[0] not in ("-c", "--config"):
        return rvs_error(f"error parsing command line: {' '.join(arguments)}")
    if not os.path.isfile(arguments[1]):
        return rvs_error(f"{arguments[1]} file is missing.")
    head, *entries = Path(arguments[1]).read_text().split("\n- ")
    if "actions:" not in head:
        return rvs_error("Invalid configuration file !")
    modules = {module.__name__: module for module in (gst, iet, mem, pebb, pbqt, gpup, peqt, babel)}
    verdicts = []
    for entry in entries:
        action = {**dict(re.findall(r"(\w+): (\S+)", entry)), "first": not verdicts}
        name, module = action["name"], action["module"]
        result(f"Action name :{name}")
        if module not in modules:
            return rvs_error(f"action '{name}' could not create action object in module '{module}'")
        result(f"Module name :{module}")
        passed = modules[module](lambda message, name=name: result(f"[{name}] {message}"), action) and not fails(action)
        if action["first"]:
            work()
        if not passed:
            rvs_error("Action failed to run successfully.", f"[{module}] [{name}]")
            if SETTINGS["release"] == "old":
                return 255
        verdicts.append((action, passed))
    if SETTINGS["release"] == "new":
        rvs_table(verdicts)
    return 0


# TransferBench


def draw(rows, bars):
    """Print a boxed table, with a vertical bar before each column in ``bars``."""
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]

    def line(cells, bar, gap):
        return "".join((bar if place in bars else gap) + cell for place, cell in enumerate(cells)) + bar

    rule = line(["─" * width for width in widths], "┼", "─")
    body = [line([cell.rjust(widths[place]) for place, cell in enumerate(row)], "│", " ") for row in rows]
    print(rule, body[0], rule, *body[1:], rule, sep="\n")


def all_to_all():
    rates = {pair: rate(*pair, 46) for pair in pairs()}
    total, new = sum(rates.values()), SETTINGS["release"] == "new"
    form = " {:.2f} ".format if new else "{:8.3f}".format
    rows = [[" SRC\\DST ", *(f" GPU {place:02} " for place in range(len(WORKING))), " STotal ", " Actual "]]
    for place, source in enumerate(WORKING):
        own = [rates[pair] for pair in rates if pair[0] == source]
        cells = [form(rates[source, target]) if target != source else " N/A " for target in WORKING]
        rows.append([f" GPU {place:02} ", *cells, form(sum(own)), form(len(own) * min(own, default=0))])
    received = [sum(rates[pair] for pair in rates if pair[1] == target) for target in WORKING]
    rows.append([" RTotal ", *map(form, [*received, total, total])])
    print("GPU-GFX All-To-All benchmark:\n==============================")
    work()
    if new:
        draw([*rows, [*[""] * (len(WORKING) + 1), " CPU Timed: ", form(0.7 * total)]], {0, 1, len(WORKING) + 1})
    else:
        figures = "|  46.000 GB/s |    1.376 ms |     67108864 bytes |"
        print(f"Test 0:\n Executor: GPU 00 {figures} 46.000  GB/s (sum)")
        print(f"     Transfer 00  {figures} F0 -> GPU00:004 -> F1\n Aggregate (CPU)  {figures} Overhead: 0.115 ms")
        print("Summary:", *("   ".join(row) for row in rows), sep="\n")
    print(f"\nAverage   bandwidth (GPU Timed): {total / max(1, len(rates)):8.3f} GB/s")
    print(f"Aggregate bandwidth (GPU Timed): {total:8.3f} GB/s")
    print(f"Aggregate bandwidth (CPU Timed): {0.7 * total:8.3f} GB/s")


def peer_to_peer():
    devices = {"CPU 00": None, **{f"GPU {place:02}": gpu for place, gpu in enumerate(WORKING)}}

    def row(name, arrow, values):
        print(f"{name:>8} {arrow:>3}" + "".join(f"{value:10.2f}" if value else f"{'N/A':>10}" for value in values))

    print("Bytes Per Direction 268435456")
    for both, usual in ((False, 48.4), (True, 46.2)):

        def one(source, target, both=both, usual=usual):
            if source == target:
                return 0 if both else 1690
            return rate(source, target, usual) if source and target else 42

        print(f"{'Bi' if both else 'Uni'}directional copy peak bandwidth GB/s [Local read / Remote write]", end="")
        print(" (GPU-Executor: GFX)")
        print(("SRC\\DST" if both else "SRC+EXE\\DST").rjust(12) + "".join(f"{name:>10}" for name in devices))
        for name, source in devices.items():
            row(name, "->", [one(source, target) for target in devices.values()])
            if both:
                row(name, "<- ", [one(target, source) for target in devices.values()])
                row(name, "<->", [one(source, target) + one(target, source) for target in devices.values()])
        average = sum(one(*pair) for pair in pairs()) / max(1, len(pairs()))
        print(f"{'':25}  CPU->CPU  CPU->GPU  GPU->CPU  GPU->GPU")
        print(f"Averages (During {' BiDir' if both else 'UniDir'}):{'N/A':>10}{42:10.2f}{42:10.2f}{average:10.2f}\n")
        if not both:
            work()


def transfers(path):
    tests = [line for line in Path(path).read_text().splitlines() if line.strip() and not line.startswith("#")]
    for number, test in enumerate(tests, 1):
        found = re.findall(r"\((\w+)->([CGD])(\d+)->(\w+)", test)
        if len(found) != abs(int(test.split()[0])) or any(int(n) >= len(WORKING) for n in re.findall(r"G(\d+)", test)):
            print(f"[ERROR] Parsing error: {test}")
            return 1
        print(f"Test {number}:")
        rows = []
        for place, (source, kind, index, target) in enumerate(found):
            gb_s = 1400 if source == "N0" else 20 if kind == "C" else rate(WORKING[0], WORKING[1], 50)
            figures = [f"{gb_s:8.3f} GB/s ", "   1.340 ms ", "    67108864 bytes "]
            ends = [code.replace("N0", "N") for code in (source, target)]
            unit = {"C": "CPU", "G": "GPU", "D": "DMA"}[kind]
            name = f"{kind}{index}:4" if SETTINGS["release"] == "new" else f"{unit}{int(index):02}:004"
            rows.append([f" Executor: {unit} {int(index):02} ", *figures, f" {gb_s:7.3f} GB/s (sum)"])
            rows.append([f"Transfer {place:02} ", *figures, f" {ends[0]} -> {name} -> {ends[1]}"])
        rows.append(["Aggregate (CPU) ", *figures, " Overhead 0.050 ms"])
        if SETTINGS["release"] == "new":
            draw(rows, {1, 2, 3, 4})
        else:
            print(*("|".join(row) for row in rows), sep="\n")
        if number == 1:
            work()
    return 0


def transferbench(arguments):
    print("TransferBench v1.69.00" if SETTINGS["release"] == "new" else "TransferBench v1.52")
    if not arguments:
        print("        |" + "".join(f" GPU {place:02} |" for place in range(len(WORKING))) + " PCIe Bus ID  | #CUs")
        for place, gpu in enumerate(WORKING):
            links = "".join("    N/A |" if other == gpu else " XGMI-1 |" for other in WORKING)
            print(f" GPU {place:02} |{links} {gpu.bdf} | 304")
        return 0
    if arguments[0] in ("a2a", "p2p"):
        return all_to_all() if arguments[0] == "a2a" else peer_to_peer()
    if not os.path.isfile(arguments[0]):
        print(f"[ERROR] Unable to open transfer configuration file: [{arguments[0]}]")
        return 1
    return transfers(arguments[0])


# agfhc


def agfhc(arguments):
    if arguments == ["-v"]:
        print("agfhc version:\n1.24.1\npackage: mi300x\ngit version: 84d389f")
        return 0
    known = {"-r": ("all_lvl5", "hbm_lvl5", "gfx_lvl4", "xgmi_lvl1", "pcie_lvl2"), "-t": ("minihpl",)}
    wanted = len(arguments) == 4 and arguments[1].partition(":")[0] in known.get(arguments[0], ())
    if not wanted or arguments[2] != "-o" or not os.path.isdir(arguments[3]):
        print(f"agfhc: cannot run {' '.join(arguments)}", file=sys.stderr)
        return 2
    print(f"Log Directory: {arguments[3]}")
    work()
    status = SETTINGS["agfhc_status"]
    Path(arguments[3], "results.json").write_text("{}\n")
    print(f"Summary:\nTests: 4 Total, {4 - SETTINGS['agfhc_skips']} Executed, {SETTINGS['agfhc_skips']} Skipped")
    print(f"Program exiting with return code {'' if status else 'AGFHC_SUCCESS '}[{status}]")
    return status


if __name__ == "__main__":
    with open(ROOT / "var/tmp/vendor-runs", "a") as runs:
        runs.write(f"{time.time():.3f} {' '.join([HERE.name, *sys.argv[1:]])}\n")
    sys.exit({"rvs": rvs, "TransferBench": transferbench, "agfhc": agfhc}[HERE.name](sys.argv[1:]))
