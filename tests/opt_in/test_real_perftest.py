"""Our build of the real perftest, with AMD's real headers. PERFTEST_SOURCE is the path of a clone.

It installs the packages that the build lacks. AMD's libraries need a newer C library than this machine may have, so the
program is linked against empty functions, each of which the real libraries must have.
"""

import os
import re
import subprocess

from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import perftest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import rails
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rdma import gpu_direct
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

from tests.support import amd_software

LIBRARIES = {"amdhip64": "hip", "hsa-runtime64": "hsa_"}
RAIL = {"device": "none0", "port": 1, "gid": 3, "tclass": 104, "sl": 3}


def rocm(folder):
    (folder / "lib").mkdir(parents=True)
    (folder / "include").mkdir()
    for name in ("hip", "hsa"):
        (folder / "include" / name).symlink_to(amd_software.include() / name)
    for name, start in LIBRARIES.items():
        (real,) = amd_software.include().parent.glob(f"root/usr/lib/*/lib{name}.so")
        symbols = subprocess.run(["nm", "-D", "--defined-only", real], check=True, capture_output=True, text=True)
        text = "".join(
            f"int {each}(void) {{ return 1; }}\n" for each in set(re.findall(rf" T ({start}\w+)", symbols.stdout))
        )
        build = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / f"lib/lib{name}.so"]
        subprocess.run(build, input=text, text=True, check=True)
    return folder


def test_the_pinned_ref_builds_and_takes_our_flags(tmp_path, monkeypatch):
    assert os.environ.get("PERFTEST_SOURCE"), "Set PERFTEST_SOURCE to the path of a clone."
    for module in (perftest, gpu_direct):
        monkeypatch.setattr(module, "PREFIX", f"{tmp_path}/prefix")
    given = {
        "repository": os.environ["PERFTEST_SOURCE"],
        "ref": perftest.REF,
        "rocm_path": str(rocm(tmp_path / "rocm")),
    }
    perftest.converge(Changes(False), given)
    program = gpu_direct.find_program()
    assert (program, gpu_direct.ways(program)) == (f"{tmp_path}/prefix/bin/ib_write_bw", [[], ["--use_rocm_dmabuf"]])
    server, client = rails.server_command(RAIL, 18515, program), rails.command(RAIL, 18515, program)
    assert "--bind_source_ip=127.0.0.1" in server
    for argv in (server, *([*client, "--use_rocm=0", *way, "127.0.0.1"] for way in gpu_direct.ways(program))):
        done = subprocess.run(argv, capture_output=True, text=True, timeout=30)
        assert "Unable to find the Infiniband/RoCE device" in done.stderr, done  # it has read all its flags by then
