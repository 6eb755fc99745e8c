"""A stand-in for ROCm's four libraries, built against AMD's headers. It runs our real kernels on the CPU.

It proves our calls, our kernels' logic and our handling of faults. It proves nothing about ROCm, or about speed: its
clock is a model. Mount ``prefix()`` at /opt/rocm, or give it as ROCM_PATH. Its GPUs are those of /sys/class/kfd, each
device with 4 MiB and 8 compute units. ``settings`` writes the file that changes this, or plants faults.
"""

import fcntl
import functools
import hashlib
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native import source
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native.sweep import source as sweep

from ...lab.keeper import NETWORK
from ...lab.system import CHECKOUT, call, install_packages
from .. import amd_software

HERE = Path(__file__).parent
SETTINGS_VARIABLE, SETTINGS_FILE = "ROCM_STAND_IN", "/etc/rocm-stand-in"  # the variable names another file
MEMORY, UNITS = 4 << 20, 8
RELEASE = "7.2.0"
VERSIONS = {"amdhip64": "7.2.70200", "hiprtc": "7.2.70200", "rocblas": "5.2.70200", "rccl": "1.0.70200"}
FAMILIES = [name for name, targets in source.FAMILIES.items() if targets.startswith("gfx")] + [source.PORTABLE]
FLAGS = [
    *("-std=c++17", "-O2", "-fPIC", "-fno-strict-aliasing", "-ffp-contract=off", "-Wno-psabi"),
    "-Werror=missing-declarations",  # with this, a function whose prototype differs from AMD's does not build
    "-U_FORTIFY_SOURCE",  # it forbids a jump to another lane's stack
    *("-fno-exceptions", "-D_GLIBCXX_USE_CXX11_ABI=0"),  # so that a newer g++ needs no symbol that lab hosts lack
    "-static-libgcc",  # and an older one has no FP16 conversions
    *("-D__HIP_PLATFORM_AMD__", "-D__HIP_DISABLE_CPP_FUNCTIONS__"),
]
# What each fault takes beside "in", "on", "from" and "unless".
FAULTS = {
    "hang": (),
    "crash": ("say",),
    "error": ("status", "say"),  # the call returns this status
    "slow": ("factor",),  # by the GPU's clock
    "flip": ("offset", "bit"),  # in the 64-bit word at this byte of what the call wrote, or of a kernel's first array
    # In one unit or all: the matrix cores, or in the sweep each result of thread 37. "only" is a part of the
    # instruction's name, or of the operation's code.
    "wrong": ("unit", "only"),
    "idle": ("unit",),  # it gets no work
}


def settings(*faults, root=None, gpus=()):
    """The text of a settings file.

    ``root`` is a simulated node, to read in place of this machine. Or ``gpus`` lists (bus address, target).

    A fault looks like {"do": "hang", "in": "exact", "on": "0000:05:00.0"}; see ``FAULTS``. "in" is a library's function
    or a kernel, or "compiling" and a kernel of the sweep. "on" is a device's bus address, in which a partition has its
    number as the function; by default it is all. "from" is the first such call that it hits, counted from 0 in each
    process. "unless" is the NAME=VALUE that cures it.
    """
    for fault in faults:
        assert {"do", "in"} <= set(fault) <= {"do", "in", "on", "from", "unless", *FAULTS[fault["do"]]}, fault
    lines = [{"root": root}] * bool(root) + [{"address": address, "target": target} for address, target in gpus]
    return "".join("\t".join(f"{key}={value}" for key, value in line.items()) + "\n" for line in (*lines, *faults))


def environment(folder, *faults, without=(), **node):
    """The variables under which a process of this machine finds the stand-in, less the libraries in ``without``."""
    rocm, path = Path(tempfile.mkdtemp(dir=folder)) / "rocm", prefix()
    shutil.copytree(path, rocm, symlinks=True, ignore=shutil.ignore_patterns(*(f"{name}.*" for name in without)))
    rocm.with_name("settings").write_text(settings(*faults, **node))
    return {"ROCM_PATH": str(rocm), SETTINGS_VARIABLE: str(rocm.with_name("settings"))}


@functools.cache
def prefix():
    """A folder like /opt/rocm. It is built once for each state of these files, the kernels and AMD's headers."""
    headers, generated = amd_software.include(), _generated()
    own = [path.read_text() for path in sorted(HERE.iterdir()) if path.suffix in (".py", ".h", ".cpp")]
    inputs = repr([own, generated, FAMILIES, (headers.parent / "packages.txt").read_text()])
    folder = (CHECKOUT / ".cache").resolve() / f"rocm-stand-in-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
    with open(folder.with_name("rocm-stand-in.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            install_packages({"g++": "g++"})
            with tempfile.TemporaryDirectory(prefix="rocm-stand-in-partial-", dir=folder.parent) as work:
                for name, text in generated.items():
                    Path(work, name).write_text(text)
                _build(Path(work), headers).rename(folder)
    return folder


def _kernels(text):
    return re.findall(r"(?m)^KERNEL (\w+)", text)


def _generated():
    whole_sweep, result = sweep.text(*sweep.KERNELS), "bits(__VA_ARGS__)"
    assert whole_sweep.count(result) == 1, "a fault is planted where the sweep takes an operation's result"
    programs = [source.SOURCE, *map(sweep.text, sweep.KERNELS)]
    macros = {
        "EACH_KERNEL(X)": " ".join(f"X({name})" for name in _kernels(source.SOURCE)),
        "EACH_SWEEP_KERNEL(X)": " ".join(f"X({name})" for name in _kernels(whole_sweep)),
        "MOST_THREADS": re.findall(r"__launch_bounds__\((\d+)\)", source.SOURCE)[0],
        "SETTINGS_VARIABLE": f'"{SETTINGS_VARIABLE}"',
        "SETTINGS_FILE": f'"{SETTINGS_FILE}"',
        "MEMORY": MEMORY,
        "UNITS": UNITS,
        "LAB_NETWORK": int(NETWORK.network_address),
        "LAB_MASK": int(NETWORK.netmask),
    }
    return {
        "generated.h": "".join(f"#define {name} {value}\n" for name, value in macros.items()),
        "source.inc": source.SOURCE,
        "sweep.inc": whole_sweep.replace(result, f"stand_in::result_of(#__VA_ARGS__, {result})"),
        "programs.inc": "".join(f'{{R"source({text})source", "{",".join(_kernels(text))}"}},\n' for text in programs),
    }


def _build(work, headers):
    compiler = functools.partial(call, "g++", *FLAGS, f"-I{work}", "-isystem", headers, cwd=work, timeout=300)
    jobs = {name: [HERE / f"{name}.cpp"] for name in (*VERSIONS, "node", "waves")}
    jobs.update({name: [HERE / "kernels.cpp", f"-D{name}=1", f'-DFAMILY="{name}"'] for name in FAMILIES})
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: compiler("-c", *jobs[name], "-o", f"{name}.o"), jobs))
    rocm = work / "rocm"
    for name in ("lib", ".info"):
        (rocm / name).mkdir(parents=True)
    (rocm / ".info/version").write_text(f"{RELEASE}\n")
    runtime = rocm / f"lib/libamdhip64.so.{VERSIONS['amdhip64']}"
    for name, version in VERSIONS.items():
        library, soname = rocm / f"lib/lib{name}.so.{version}", f"lib{name}.so.{version.partition('.')[0]}"
        rest = [f"{each}.o" for each in jobs if each not in VERSIONS] if library == runtime else [runtime]
        compiler("-shared", f"{name}.o", *rest, f"-Wl,-soname,{soname},-rpath,$ORIGIN,-z,defs", "-o", library)
        library.with_name(soname).symlink_to(library.name)
    call("chmod", "-R", "a+rX", rocm)  # a lab host's users read it, whatever our umask is
    return rocm
