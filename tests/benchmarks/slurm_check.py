"""Time gpuops-node-check on a lab host, against starting Python there. It needs what `make test` needs."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from tests.lab import Lab
from tests.lab.play import role
from tests.support.captures import unpack

MAX_SECONDS = 1
CHECK = "/usr/local/sbin/gpuops-node-check"
CASES = {
    "python3 -c pass": ["/usr/bin/python3", "-c", "pass"],
    "8 GPUs and 8 ports, simulated": [CHECK],
    "63 partitions, captured": [CHECK, "--root", "/mnt/cpx"],
}
TIMER = f"""
import json, subprocess, sys, time
times = {{}}
for _ in range(int(sys.argv[1])):
    for name, argv in {CASES!r}.items():
        start = time.perf_counter()
        done = subprocess.run(argv, env={{"SLURMD_NODENAME": "node01"}}, capture_output=True)
        times.setdefault(name, []).append(time.perf_counter() - start)
        assert done.returncode < 2 and not done.stderr, done
print(json.dumps(times))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, Lab() as lab:
        Path(scratch).chmod(0o755)
        node = lab.add("node01", mounts={unpack("kfd-mi300x-cpx", Path(scratch) / "cpx"): "/mnt/cpx"})
        role("slurm_gpu", node).passed()
        times = json.loads(node.run(f"python3 - {rounds}", stdin=TIMER).stdout)
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, median in medians.items():
        ratio = median / medians["python3 -c pass"]
        print(f"{name}: {median:.3f} s, at worst {max(times[name]):.3f} s; {ratio:.1f} times Python's start")
    return int(max(medians.values()) >= MAX_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
