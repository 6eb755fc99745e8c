"""Put the stand-in for rccl-tests where a test needs it."""

from pathlib import Path

STAND_IN = Path(__file__).with_name("rccl_stand_in.py").read_text()
PROGRAMS = ("all_reduce_perf", "all_gather_perf", "reduce_scatter_perf", "alltoall_perf")

# Like upstream's: it needs ROCm's tools on the PATH and the GPUs' targets, and leaves the programs in build/.
MAKEFILE = f"""\
ROCM_PATH ?= /opt/rocm
default: {" ".join(f"build/{name}" for name in PROGRAMS)}
build/%_perf: perf.py
\tmkdir -p build
\thipify-perl $< > $@
\t$(ROCM_PATH)/bin/amdclang++ $(foreach target,$(GPU_TARGETS),--offload-arch=$(target)) >> $@
\tchmod 755 $@
"""
SOURCES = {"Makefile": MAKEFILE, "perf.py": STAND_IN}
ROCM = {
    "bin/hipify-perl": '#!/bin/sh\nexec cat "$1"\n',
    "bin/amdclang++": '#!/bin/sh\necho "# built with $*"\n',
    "include/rccl/rccl.h": "",
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return folder


def install(folder):
    return write_files(folder, dict.fromkeys(PROGRAMS, STAND_IN))
