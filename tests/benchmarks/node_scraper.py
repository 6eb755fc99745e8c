"""Time the level `quick` against AMD's node scraper, on a lab host. It needs what `make test` needs."""

import argparse
import json
import shlex
import statistics
import sys
import time

from tests.lab import TEST_PYTHON, Lab
from tests.lab.play import role
from tests.support import tools
from tests.support.ansible import CHECKOUT, ansible

MIN_SPEEDUP = 3
# The scraper's in-band plugins that read what a `quick` check reads.
PLUGINS = (
    "AmdSmi Cmdline DeviceEnumeration Dmesg Kernel KernelModule Memory Network Os Pcie Process Rdma Rocm Storage Sysctl"
)


def seconds(run):
    start = time.perf_counter()
    done = run()
    return time.perf_counter() - start, done.stdout + (done.stderr or "")


def compare(place, rounds, ours, theirs):
    times = []
    for _ in range(1 + rounds):
        (our_time, our_output), (their_time, their_output) = seconds(ours), seconds(theirs)
        assert "gpu.count" in our_output or "1 of 1 nodes" in our_output, our_output
        assert their_output.count("Running data collector") >= len(PLUGINS.split()), their_output
        times.append((our_time, their_time))
    our_time, their_time = map(statistics.median, zip(*times[1:]))
    print(f"{place}: {our_time:.2f} s against {their_time:.2f} s, {their_time / our_time:.1f} times as fast")
    return their_time / our_time >= MIN_SPEEDUP


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds, scraper = parser.parse_args().rounds, tools.installed("scraper")
    plugins = ["--sys-interaction-level", "PASSIVE", "run-plugins", *(f"{name}Plugin" for name in PLUGINS.split())]
    with Lab() as lab:
        host = lab.add("node01", mounts={**TEST_PYTHON, CHECKOUT: CHECKOUT})
        host.install("--no-install-recommends", "pciutils", "kmod", "rdma-core", "ibverbs-utils")
        host.run("usermod --append --groups render,video,adm ops; rm /usr/local/bin/dmesg")
        host.write("/usr/local/bin/dmesg", "#!/bin/sh\nexec cat /var/log/kern.log\n", 0o755)
        role("slurm_gpu", host).passed()
        on_node = compare(
            "On the node",
            rounds,
            lambda: host.run("/usr/local/sbin/gpuops-node-check --json", user="ops", check=False),
            lambda: host.run(shlex.join([f"{scraper}/node-scraper", *plugins]), user="ops", check=False),
        )
        login = {"hostname": "127.0.0.1", "port": host.port, "username": "ops", "key_filename": f"{lab.folder}/key"}
        (lab.folder / "login.json").write_text(json.dumps({"InBandConnectionManager": login}))
        (lab.folder / ".ssh").mkdir()
        key = (lab.folder / "host_key.pub").read_text()
        (lab.folder / ".ssh/known_hosts").write_text(f"[127.0.0.1]:{host.port} {key}")
        # Over SSH, version 1.2.0 runs no plugin unless it is told the system: 3 is its OSFamily.LINUX.
        (lab.folder / "system.json").write_text('{"os_family": 3}')
        remote = ["--sys-location", "REMOTE", "--connection-config", "login.json", "--system-config", "system.json"]
        settings = {"rocm_level": "quick", "rocm_expect": {"memlock": "64KiB"}, "rocm_report_dir": lab.folder / "out"}
        gate = ["playbooks/validate.yml", "-i", lab.inventory(lab.folder / "cluster", **settings)]
        over_ssh = compare(
            "Over SSH",
            rounds,
            lambda: ansible("ansible-playbook", *gate),
            lambda: ansible(scraper / "node-scraper", *remote, *plugins, cwd=lab.folder, env={"HOME": str(lab.folder)}),
        )
    return int(not (on_node and over_ssh))


if __name__ == "__main__":
    sys.exit(main())
