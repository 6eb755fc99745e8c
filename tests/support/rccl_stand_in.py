#!/usr/bin/python3
"""Stands in for all_reduce_perf and its siblings, with the output and exit status of upstream's src/common.cu.

Install it under a program's name. It moves no data. These variables steer it:

STAND_IN_FAULT     wrong, hang, crash, abort, cut, no-code or no-library; with "p2p-" before it, only with peer-to-peer
                   scratch: RCCL refuses to start without HSA_NO_SCRATCH_RECLAIM=1
STAND_IN_BUSBW     GB/s at large sizes; a list gives one figure to each run (which needs STAND_IN_LOG)
STAND_IN_LOG       a file that gets one line for each run
"""

import getopt
import json
import os
import socket
import sys
import time
from pathlib import Path

FAULT_AT = 2**20
BUSES = (0x05, 0x15, 0x65, 0x75, 0x85, 0x95, 0xE5, 0xF5)
HOST = socket.gethostname()


def say(text, end="\n"):
    print(text, end=end, flush=True)


def size_of(text):
    return int(text[:-1]) << 10 * (1 + "KMG".index(text[-1])) if text[-1] in "KMG" else int(text)


def fitted(value, width):
    """Format a number with as many decimals as fit the column."""
    forms = (f"{value:{width}.{digits}f}" for digits in (2, 1, 0))
    return next((text for text in forms if len(text) <= width), f"{value:{width}.{int(width > 6)}e}")


def header(name, gpus, least, most, factor):
    say(f"# Collective test starting: {name}")
    say(
        f"# nThread 1 nGpus {gpus} minBytes {least} maxBytes {most} step: {factor}(factor) warmup iters: 5 iters: 20 "
        "agg iters: 1 validation: 1 graph: 0\n#\nrccl-tests: Version HEAD:40b1b17\n# Using devices"
    )
    for rank in range(gpus):
        place = f"device {rank:2} [0000:{BUSES[rank % 8]:02x}:00]"
        say(f"#  Rank {rank:2} Group  0 Pid {os.getpid():6} on {HOST:>10} {place} AMD Instinct MI355X")
    say(f"#\n#{'out-of-place':>74}{'in-place':>31}{'':10}")
    halves = f"  {'time':>7}  {'algbw':>6}  {'busbw':>6} #wrong" * 2
    say(f"# {'size':>10}  {'count':>12}  {'type':>8}  {'redop':>6}  {'root':>6}{halves}")
    say(f"# {'(B)':>10}  {'(elements)':>12}{'':26}" + f"  {'(us)':>7}  (GB/s)  (GB/s){'':7}" * 2)


def strike(fault):
    if fault == "hang":
        time.sleep(600)
    elif fault == "crash":
        if os.environ.get("NCCL_DEBUG") == "WARN":
            say(f"\n{HOST}:{os.getpid()}:{os.getpid()} [0] enqueue.cc:1750 NCCL WARN Cuda failure 'unknown error'")
        say(f"{HOST}: Test NCCL failure all_reduce.cu.cpp:50 'unhandled cuda error (run with NCCL_DEBUG=INFO for details) / '")  # noqa: E501  # fmt: skip
        say(f" .. {HOST} pid {os.getpid()}: Test failure common.cu.cpp:1099")
        sys.exit(3)
    elif fault == "abort":
        print("Memory access fault by GPU node-3 on address 0x7f2000. Reason: Unknown.", file=sys.stderr, flush=True)
        os.kill(os.getpid(), 9)
    elif fault == "cut":
        sys.exit(0)


def refuse_old_firmware():
    if os.environ.get("HSA_NO_SCRATCH_RECLAIM") != "1":
        say("[FATAL ERROR]: HSA_NO_SCRATCH_RECLAIM=1 must be set to avoid performance degradation")
        say(f"{HOST}: Test NCCL failure common.cu.cpp:1218 'unhandled system error (run with NCCL_DEBUG=INFO for details) / '")  # noqa: E501  # fmt: skip
        sys.exit(3)


def sweep(collective, gpus, size, most, factor, top, fault):
    share = (2 if collective == "all_reduce" else 1) * (gpus - 1) / gpus
    operation = "sum" if "reduce" in collective else "none"
    rates, failures = [], 0
    while size <= most:
        say(f"{size:12}  {size // 4:12}  {'float':>8}  {operation:>6}  {-1:6}", end="")
        if size >= FAULT_AT:
            strike(fault)
        microseconds = 40 + size * share / top / 1000 if share else 5.5  # one GPU has nothing to move
        algbw = size / microseconds / 1000
        wrong = 1536 if fault == "wrong" and size >= FAULT_AT else 0
        for in_place in (False, True):
            count = "N/A" if in_place and collective == "alltoall" else f"{wrong:g}"
            say(f"  {fitted(microseconds, 7)}  {fitted(algbw, 6)}  {fitted(algbw * share, 6)}  {count:>5}", end="")
            failures += bool(wrong)
        say("")
        rates.append(algbw * share)
        size *= factor
    return sum(rates) / len(rates), failures


def main():
    name = os.path.basename(sys.argv[0])
    flags = {"-b": "32M", "-e": "32M", "-f": "2", "-g": "1", **dict(getopt.getopt(sys.argv[1:], "b:e:f:g:")[0])}
    least, most, factor, gpus = (size_of(flags[flag]) for flag in ("-b", "-e", "-f", "-g"))
    fault, earlier = os.environ.get("STAND_IN_FAULT", ""), 0
    if fault.startswith("p2p-"):
        fault = "" if os.environ.get("NCCL_P2P_DISABLE") == "1" else fault[4:]
    if "STAND_IN_LOG" in os.environ:
        with open(os.environ["STAND_IN_LOG"], "a") as log:
            earlier = len(Path(log.name).read_text().splitlines())
            print(json.dumps({"argv": sys.argv[1:], "pid": os.getpid(), "env": dict(os.environ)}), file=log)
    if fault == "no-library":
        print(f"{name}: error while loading shared libraries: librccl.so.1: cannot open it", file=sys.stderr)
        sys.exit(127)
    header(name, gpus, least, most, factor)
    if fault == "scratch":
        refuse_old_firmware()
    if fault == "no-code":
        say(f"{HOST}: Test HIP failure common.cu.cpp:1291 'invalid device function'")
        sys.exit(2)
    tops = os.environ.get("STAND_IN_BUSBW", "407").split(",")
    average, failures = sweep(name[:-5], gpus, least, most, factor, float(tops[min(earlier, len(tops) - 1)]), fault)
    say("# Errors with asterisks indicate errors that have exceeded the maximum threshold.")
    say(f"# Out of bounds values : {failures} {'FAILED' if failures else 'OK'}")
    say(f"# Avg bus bandwidth    : {average:g} \n#\n# Collective test concluded: {name}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
