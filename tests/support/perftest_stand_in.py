#!/usr/bin/python3
"""Stands in for ib_write_bw, with the output of the captures. It moves no data over RDMA.

As in perftest's source, the server listens on every address unless it is bound, and takes one connection. A client
that finds no server gives up at once, and with -b the row holds the sum of both directions.
/etc/rdma-rates maps a device to its Gb/s (default 390), or to 0 for one whose writes are never completed. A link that
is too slow for any write to end in the time, here one under 0.1 Gb/s, gives a row of zeros and the status 0, as
perftest 4.5 does over emulated soft-RoCE.

With --use_rocm it names the GPU as rocm_memory.c does, and /etc/rdma-rates may map "gpuN" to that path's Gb/s each way.
There, "peer_memory": false makes the GPU's memory register only as a DMA-BUF, and "tclass" names the
lossless class, outside which a write has a tenth of its speed.
"""

import getopt
import json
import socket
import sys
from pathlib import Path

RULE = "-" * 87


def connect(flags, server):
    if server:
        try:
            return socket.create_connection((server[0], int(flags["-p"])))
        except OSError:
            sys.exit(f"Couldn't connect to {server[0]}:{flags['-p']}")
    print(f"\n{'*' * 36}\n* Waiting for client to connect... *\n{'*' * 36}", flush=True)
    with socket.create_server((flags.get("--bind_source_ip", ""), int(flags["-p"])), backlog=1) as listener:
        return listener.accept()[0]


def on_gpu(ordinal, dmabuf, rates):
    properties = Path(f"/sys/class/kfd/kfd/topology/nodes/{ordinal + 1}/properties").read_text().split()
    bus = int(properties[properties.index("location_id") + 1]) >> 8
    print(f"Using ROCm Device with ID: {ordinal}, Name: AMD Instinct, PCI Bus ID: {bus:#x}, GCN Arch: gfx950")
    if not dmabuf and not rates.get("peer_memory", True):
        sys.exit("Couldn't allocate MR with error=14\nFailed to create MR")
    return rates.get(f"gpu{ordinal}", 200)


def main():
    long_options = ["report_gbits", "help", "use_rocm=", "use_rocm_dmabuf", "tclass=", "sl=", "bind_source_ip="]
    options, server = getopt.gnu_getopt(sys.argv[1:], "d:i:x:p:s:q:bD:F", long_options)
    flags, path = dict(options), Path("/etc/rdma-rates")
    rates = json.loads(path.read_text()) if path.exists() else {}
    if "--help" in flags:
        print("      --use_rocm=<rocm device id> ...\n      --use_rocm_dmabuf ...\n      --bind_source_ip ...")
        return
    port = Path("/sys/class/infiniband", flags["-d"], "ports", flags["-i"])
    if not port.is_dir():
        sys.exit(f"IB device {flags['-d']} not found\n Unable to find the Infiniband/RoCE device")
    routable = "-x" in flags and "ffff" in (port / "gids" / flags["-x"]).read_text()
    ours = rates.get(flags["-d"], 390)
    if "--use_rocm" in flags:
        ours = min(ours, on_gpu(int(flags["--use_rocm"]), "--use_rocm_dmabuf" in flags, rates))
    if int(flags.get("--tclass", 0)) != rates.get("tclass", 0):
        ours /= 10
    if "Ethernet" in (port / "link_layer").read_text() and not routable:
        ours = 0
    with connect(flags, server) as peer, peer.makefile("rw") as stream:
        print(ours, file=stream, flush=True)
        rate = min(ours, float(stream.readline())) * (2 if "-b" in flags else 1)
    is_too_slow = rate < 0.1
    unit, rate = ("Gb", rate) if "--report_gbits" in flags else ("MB", rate * 1e9 / 8 / 2**20)
    print(f"{RULE}\n{'':20}RDMA_Write {'Bidirectional ' * ('-b' in flags)}BW Test")
    print(f" Dual-port       : OFF\t\tDevice         : {flags['-d']}\n{RULE}")
    print(f" #bytes     #iterations    BW peak[{unit}/sec]    BW average[{unit}/sec]   MsgRate[Mpps]")
    if not rate:
        sys.exit(" Completion with error at client\n Failed to complete run_iter_bw function successfully")
    writes, rate = (0, 0) if is_too_slow else (93000, rate)
    print(f" {flags['-s']:<10} {writes:<16} 0.00               {rate:<7.2f}\t\t   {writes / 2e6:.6f}\n{RULE}")


if __name__ == "__main__":
    main()
