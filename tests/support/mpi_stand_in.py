#!/usr/bin/python3
"""rccl_stand_in as a build with MPI=1: the ranks really connect through Open MPI, and the first prints the table.

A rank's STAND_IN_FAULT applies to all. Each rank's NCCL_IB_HCA and NCCL_IB_TC are left in /tmp/rank-hca and -tc.
"""

import ctypes
import getopt
import os
import socket
import sys
from pathlib import Path

import rccl_stand_in as single

SLOT = 128


def all_gather(words):
    """Exchange ``words`` through MPI. Returns our rank, and every rank's words."""
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    world, char = (ctypes.byref(ctypes.c_char.in_dll(mpi, name)) for name in ("ompi_mpi_comm_world", "ompi_mpi_char"))
    rank, size = ctypes.c_int(), ctypes.c_int()
    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_rank(world, ctypes.byref(rank))
    mpi.MPI_Comm_size(world, ctypes.byref(size))
    everyone = ctypes.create_string_buffer(SLOT * size.value)
    mpi.MPI_Allgather(" ".join(words).ljust(SLOT).encode(), SLOT, char, everyone, SLOT, char, world)
    mpi.MPI_Finalize()
    return rank.value, [everyone.raw[n * SLOT : (n + 1) * SLOT].decode().split() for n in range(size.value)]


def main():
    name, flags = os.path.basename(sys.argv[0]), dict(getopt.getopt(sys.argv[1:], "b:e:f:g:")[0])
    least, most, factor, gpus = (single.size_of(flags[flag]) for flag in ("-b", "-e", "-f", "-g"))
    Path("/tmp/rank-hca").write_text(os.environ.get("NCCL_IB_HCA", ""))
    Path("/tmp/rank-tc").write_text(os.environ.get("NCCL_IB_TC", ""))
    rank, ranks = all_gather([socket.gethostname(), os.environ.get("STAND_IN_FAULT", "")])
    fault = next((words[1] for words in ranks if words[1:]), "")
    if rank:
        return single.strike(fault) if fault == "hang" else None
    single.say(f"# Collective test starting: {name}")
    single.say(f"# nThread 1 nGpus {gpus} minBytes {least} maxBytes {most} step: {factor}(factor) warmup iters: 5", " ")
    single.say("iters: 20 agg iters: 1 validation: 1 graph: 0\n#\n# Using devices")
    for number, (host, *_fault) in enumerate(ranks):
        single.say(f"#  Rank {number:2} Group  0 Pid {4000:6} on {host:>10} device  0 [0000:05:00] AMD Instinct MI355X")
    halves = f"  {'time':>7}  {'algbw':>6}  {'busbw':>6} #wrong" * 2
    single.say(f"#\n#{'out-of-place':>74}{'in-place':>31}")
    single.say(f"# {'size':>10}  {'count':>12}  {'type':>8}  {'redop':>6}  {'root':>6}{halves}")
    average, failures = single.sweep(name[:-5], len(ranks) * gpus, least, most, factor, 369, fault)
    single.say(f"# Out of bounds values : {failures} {'FAILED' if failures else 'OK'}")
    single.say(f"# Avg bus bandwidth    : {average:g} \n#\n# Collective test concluded: {name}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
