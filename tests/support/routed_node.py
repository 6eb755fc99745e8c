"""Give a simulated node's ports real interfaces and routes, and check it. Run this under `unshare --net --mount`.

It takes the node's folder, and on standard input the ports' addresses and a script. It prints the findings, and the
interfaces that really answer ARP for each address.
"""

import ipaddress
import json
import os
import select
import socket
import subprocess
import sys
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect

ARP = b"\x08\x06"


def build(root, addresses, script):
    lines = ["set -e", "cd /proc/sys/net/ipv4/conf", "ip link set lo up"]
    lines += ["for f in all default; do echo 0 | tee $f/rp_filter $f/arp_ignore $f/arp_filter; done >/dev/null"]
    for number, address in enumerate(map(ipaddress.ip_interface, addresses)):
        lines += [
            f"ip link add rdma{number} type veth peer name far{number}",
            f"ip link set far{number} arp off up; ip link set rdma{number} up",
            f"ip address add {address} dev rdma{number}{' nodad' * (address.version == 6)}",
        ]
        gid = ipaddress.ip_address(f"::ffff:{address.ip}" if address.version == 4 else address.ip).packed.hex(":", 2)
        (root / f"sys/class/infiniband/mlx5_{number}/ports/1/gids/3").write_text(f"{gid}\n")
    lines += [script, f"mount --bind {root}/sys /sys", f"mount --bind {root}/proc/cpuinfo /proc/cpuinfo"]
    subprocess.run(["sh", "-c", "\n".join(lines)], check=True, timeout=60)


def answering(address, count):
    """Ask from the far end of each cable, as a peer would if all were on one switch."""
    peer, mac = address.network[-2], b"\x02" * 6
    request = b"\xff" * 6 + mac + ARP + b"\0\1\x08\0\6\4\0\1" + mac + peer.packed + bytes(6) + address.ip.packed
    ends = {f"rdma{number}": socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for number in range(count)}
    for name, end in ends.items():
        end.bind((name.replace("rdma", "far"), 0x0806))
        end.send(request)
    found = set()
    while ready := select.select(list(ends.values()), [], [], 0.2)[0]:
        found.update(name for name, end in ends.items() if end in ready and end.recv(99)[20:22] == b"\0\2")
    return sorted(found)


def main():
    root, (addresses, script, asked) = Path(sys.argv[1]), json.load(sys.stdin)
    if os.readlink("/proc/self/ns/net") == os.readlink(f"/proc/{os.getppid()}/ns/net"):
        sys.exit("This must have a network namespace of its own.")
    build(root, addresses, script)
    arp = answering(ipaddress.ip_interface(addresses[asked]), len(addresses)) if asked is not None else None
    os.environ["NCCL_IB_HCA"] = "=" + ",".join(f"mlx5_{number}" for number in range(len(addresses)))
    findings = [finding for finding in inspect({"root": "/"})["findings"] if finding["check"] == "rdma.routes"]
    print(json.dumps({"findings": findings, "arp": arp}))


if __name__ == "__main__":
    main()
