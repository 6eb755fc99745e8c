"""Run the playbook diagnose on a 1 GB log and on a tenth of it. Time and memory must not grow faster than the size."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from tests.support.ansible import ansible

MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
)


def job(rng, n):
    """64 ranks with NCCL_DEBUG=INFO, a warning that sounds like an error, and a step now and then."""
    rank = f"node{n % 8:02}:{4000 + n % 64}:{5000 + n % 64} [{n // 8 % 8}]"
    if n % 500 == 0:
        return f"[2026-01-05 10:15:00] step: {n // 500} loss: {rng.uniform(1, 9):.4f} tps: {rng.randrange(9000):,}"
    if n % 50 == 0:
        return f"[rank{n % 64}]:[W105 10:15:00.{n:09} socket.cpp:752] The client socket cannot be initialized."
    buffer = f"0x7f{n % 256 * 0x9E3779B1:010x}"
    return f"{rank} NCCL INFO AllReduce: opCount {n // 64:x} sendbuff {buffer} count {rng.randrange(2**28)} datatype 9"


def kernel(rng, n):
    """A tenth of the lines are a storm of page faults."""
    said = "[gfxhub0] retry page fault (src_id:0 ring:0 vmid:3 pasid:32770)" if n % 10 == 0 else "ring sdma0 uses eng 1"
    return f"[{n / 100:12.6f}] amdgpu 0000:{rng.randrange(8)}5:00.0: amdgpu: {said}"


# For each log: the function that makes its lines, its last line, and what the summary must say.
LOGS = {
    "a job": (job, "[rank9]: ZeroDivisionError: float division by zero", "> ZeroDivisionError"),
    "the kernel": (kernel, "[99999999.000000] amdgpu 0000:05:00.0: amdgpu: device lost from bus!", "no longer answers"),
}


def measure(folder, line, last, words, megabytes):
    log, rng, count = folder / "log", random.Random(0), 0
    with log.open("w") as stream:
        while stream.tell() < megabytes * 10**6:
            stream.writelines(f"{line(rng, n)}\n" for n in range(count, count + 1000))
            count += 1000
        stream.write(last)
    command = ["ansible-playbook", "playbooks/diagnose.yml", "-e", f"diagnose_paths={log} rocm_report_dir={folder}"]
    said = ansible("python", "-c", MEASURE, *command, timeout=1800).stdout
    if words not in said:
        sys.exit(f"WRONG answer:\n{said}")
    return tuple(map(float, said.splitlines()[-1].split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=1000)
    size, ratios = parser.parse_args().megabytes, []
    for name, log in LOGS.items():
        with tempfile.TemporaryDirectory() as folder:
            small, (seconds, memory) = (measure(Path(folder), *log, each) for each in (size / 10, size))
        ratios += [seconds / small[0], memory / small[1]]
        print(
            f"{size:g} MB of {name}: {seconds:.1f} s and {memory:.0f} MiB, "
            f"{ratios[-2]:.1f} and {ratios[-1]:.2f} times those of a tenth",
            flush=True,
        )
    return int(max(ratios) > 10)


if __name__ == "__main__":
    sys.exit(main())
