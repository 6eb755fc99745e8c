#!/usr/bin/python3
"""Stands in for ib_write_bw, with the output of the captures. It moves no data over RDMA.

As in perftest's source, the server listens on every address and takes one connection, a client that finds no server
gives up at once, and with -b the row holds the sum of both directions. /etc/rdma-rates maps a device to its Gb/s
(default 390), or to 0 for one whose writes are never completed. A link that is too slow for any write to end in
the time, here one under 0.1 Gb/s, gives a row of zeros and the status 0, as perftest 4.5 does over emulated soft-RoCE.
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
    with socket.create_server(("", int(flags["-p"])), backlog=1) as listener:
        return listener.accept()[0]


def main():
    options, server = getopt.gnu_getopt(sys.argv[1:], "d:i:x:p:s:q:bD:F", ["report_gbits"])
    flags, rates = dict(options), Path("/etc/rdma-rates")
    port = Path("/sys/class/infiniband", flags["-d"], "ports", flags["-i"])
    if not port.is_dir():
        sys.exit(f"IB device {flags['-d']} not found\n Unable to find the Infiniband/RoCE device")
    routable = "-x" in flags and "ffff" in (port / "gids" / flags["-x"]).read_text()
    ours = (json.loads(rates.read_text()) if rates.exists() else {}).get(flags["-d"], 390)
    if "Ethernet" in (port / "link_layer").read_text() and not routable:
        ours = 0
    with connect(flags, server) as peer, peer.makefile("rw") as stream:
        print(ours, file=stream, flush=True)
        rate = min(ours, float(stream.readline())) * (2 if "-b" in flags else 1)
    crawls = rate < 0.1
    unit, rate = ("Gb", rate) if "--report_gbits" in flags else ("MB", rate * 1e9 / 8 / 2**20)
    print(f"{RULE}\n{'':20}RDMA_Write {'Bidirectional ' * ('-b' in flags)}BW Test")
    print(f" Dual-port       : OFF\t\tDevice         : {flags['-d']}\n{RULE}")
    print(f" #bytes     #iterations    BW peak[{unit}/sec]    BW average[{unit}/sec]   MsgRate[Mpps]")
    if not rate:
        sys.exit(" Completion with error at client\n Failed to complete run_iter_bw function successfully")
    writes, rate = (0, 0) if crawls else (93000, rate)
    print(f" {flags['-s']:<10} {writes:<16} 0.00               {rate:<7.2f}\t\t   {writes / 2e6:.6f}\n{RULE}")


if __name__ == "__main__":
    main()
