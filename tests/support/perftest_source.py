"""A repository that builds as perftest's does, by autogen.sh, configure and make. Its program is our stand-in."""

from pathlib import Path

from . import rccl

ROCM = {"include/hip/hip_runtime_api.h": "", "include/hsa/hsa_ext_amd.h": "", ".info/version": "7.2.0\n"}
HEADERS = ("infiniband/verbs.h", "infiniband/umad.h", "rdma/rdma_cma.h", "x86_64-linux-gnu/pci/pci.h")
CONFIGURE = r"""#!/bin/sh
program=plain
for flag; do
    case $flag in
    --enable-rocm) program=with_rocm ;;
    --with-rocm=*) rocm=${flag#*=} ;;
    --enable-rocm-dmabuf) ;;
    *) echo "configure: WARNING: unrecognized options: $flag" >&2 ;;
    esac
done
if [ $program = with_rocm ] && [ ! -e "$rocm/include/hip/hip_runtime_api.h" ]; then
    echo 'configure: error: cannot include hip/hip_runtime_api.h' >&2
    exit 1
fi
printf 'ib_write_bw:\n\tcp %s $@\n' $program > Makefile
"""


def write(folder):
    """Write the repository, with the tags `good`, `no-rocm` (from before perftest supported ROCm) and `broken`."""
    files = {
        "autogen.sh": "#!/bin/sh\ncp configure.ac configure\n",
        "configure.ac": CONFIGURE,
        "plain": "#!/bin/sh\necho Usage:\n",
        "with_rocm": Path(__file__).with_name("perftest_stand_in.py").read_text(),
    }
    rccl.commit(folder, files, "good")
    rccl.commit(folder, {"configure.ac": CONFIGURE.replace("--enable-rocm)", "--enable-cuda)")}, "no-rocm")
    rccl.commit(folder, {"configure.ac": CONFIGURE.replace('hip_runtime_api.h" ]', 'gone.h" ]')}, "broken")
    return folder
