"""Put the stand-in for rccl-tests where a test needs it.

``python -m tests.support.rccl FILE`` packs /opt/rocm and a repository with the tag v1, for a host to unpack at /.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

STAND_IN = Path(__file__).with_name("rccl_stand_in.py").read_text()
PROGRAMS = ("all_reduce_perf", "all_gather_perf", "reduce_scatter_perf", "alltoall_perf")

# Like upstream's: it needs ROCm's tools on the PATH and the GPUs' targets, and leaves the programs in build/. With
# MPI=1, a real program must compile and link with the folders that upstream takes from MPI_HOME.
MAKEFILE = f"""\
ROCM_PATH ?= /opt/rocm
default: {" ".join(f"build/{name}" for name in PROGRAMS)}
meets:
\t$(CC) -o $@ meets.c -I$(MPI_HOME)/include -L$(MPI_HOME)/lib -lmpi
build/%_perf: $(if $(MPI),mpi_perf.py meets,perf.py)
\tmkdir -p build
\thipify-perl $< > $@
\t$(ROCM_PATH)/bin/amdclang++ $(foreach target,$(GPU_TARGETS),--offload-arch=$(target)) >> $@
\tchmod 755 $@
"""
SOURCES = {
    "Makefile": MAKEFILE,
    "perf.py": STAND_IN,
    "mpi_perf.py": Path(__file__).with_name("mpi_stand_in.py").read_text(),
    "meets.c": "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }\n",
}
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


def commit(folder, files, tag):
    write_files(folder, files)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", tag], ["tag", tag], ["rev-parse", "HEAD"]):
        done = subprocess.run([*git, *command], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def pack(path):
    with tempfile.TemporaryDirectory() as name, tarfile.open(path, "w") as archive:
        folder = Path(name)
        commit(folder / "git", SOURCES, "v1")
        commit(folder / "git", {"Makefile": "$(error this is not the pinned commit)\n"}, "v2")
        subprocess.run(["git", "-C", folder / "git", "bundle", "create", "-q", folder / "bundle", "--all"], check=True)
        archive.add(folder / "bundle", "srv/rccl-tests.bundle")
        archive.add(write_files(folder / "rocm", ROCM), "opt/rocm")


if __name__ == "__main__":
    pack(sys.argv[1])
