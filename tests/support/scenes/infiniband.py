"""A subnet in ibsim, brought up by opensm. It prints what the module scan_subnet would get from ibnetdiscover."""

import glob
import json
import os
import subprocess
import sys
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._base.process import poll, run


def main(network):
    os.chdir("/tmp")
    Path("network").write_text(network)
    subprocess.Popen(["ibsim", "-s", "-n", "network"], stdout=subprocess.DEVNULL)
    if not poll(lambda: "@sim:ctl" in Path("/proc/net/unix").read_text(), 30, 0.1):
        sys.exit("ibsim did not start")
    (preload,) = glob.glob("/usr/lib/*/umad2sim/libumad2sim.so")
    env = {"LD_PRELOAD": preload, "OSM_CACHE_DIR": "/tmp", "OSM_TMP_DIR": "/tmp"}
    manager = run(["opensm", "--once", "-f", "/tmp/opensm.log"], 60, env=env)
    if manager.rc != 0:
        sys.exit(str(manager))
    scans = {device: run(["ibnetdiscover", "-C", device, "-P", "1"], 30, env=env) for device in ("ibsim0", "mlx5_9")}
    print(json.dumps(scans))


main(json.load(sys.stdin))
