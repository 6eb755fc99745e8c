"""Put stand-ins for rvs, TransferBench and agfhc on a lab host, or beside a simulated tree.

Each start appends a line to /var/tmp/vendor-runs: its time, the tool and its arguments. A step of RVS first starts
``rvs -g``, one of TransferBench starts it bare, and one of AGFHC starts ``agfhc -v``; those take no time.
"""

import base64
import io
import json
import sys
import tarfile
from pathlib import Path

PREFIX = "opt/rocm-tools"  # /opt/rocm may be another stand-in's mount
AGFHC = "opt/amd/agfhc"
RUNS = "/var/tmp/vendor-runs"
FAULTS = {
    "seconds": 0,  # that each measuring run takes
    "slow_gpu": None,  # a GPU's place, from 0: it misses RVS's targets of speed and power
    "missing_gpu": None,  # it is in no result
    "bad_memory": None,  # it leaves out a PASS of RVS's memory test
    "dead_path": None,  # (source, target), in RVS and TransferBench
    "slow_path": None,
    "no_peers": None,  # (source, target), in RVS
    "link_share": 1,  # of the usual speed, on all paths
    "failed_action": None,  # a name, or True for the first of each config: RVS fails it and exits with 0
    "cut_off": False,  # the tool exits with 0 midway
    "agfhc_status": 0,
    "agfhc_skips": 0,  # of its 4 tests
    "rvs_version": "1.6.75",  # 1.5.122 fails each action of pbqt that measures no bandwidth
    "release": "new",  # or "old": RVS with no table at its end, and TransferBench with no boxes
}

_SPEED = [("gst-fp8", "gst", "target_stress: 1215000"), ("gst-bf16", "gst", "target_stress: 581000")]
_POWER, _MEMORY = ("power-stress", "iet", "target_power: 750"), ("memtest", "mem", "")
_PCIE, _XGMI = ("pcie_h2d_bandwidth", "pebb", ""), ("xgmi_d2d_bandwidth", "pbqt", "test_bandwidth: true")
_LEVEL_4 = [("hbm_full", "babel", ""), _PCIE, _XGMI, _MEMORY, ("gst-fp4", "gst", "target_stress: 0"), *_SPEED, _POWER]
# Short configs at paths that RVS has. As in RVS's own, level 4 has a target of 0.
CONFIGS = {
    "gpup_single.conf": [("RVS-GPUP-TC1", "gpup", "")],
    "mem.conf": [_MEMORY],
    "peqt_single.conf": [("pcie_act_1", "peqt", ""), ("pcie_act_2", "peqt", "")],
    "pbqt_single.conf": [_XGMI, ("action_7", "pbqt", "test_bandwidth: false")],
    **{f"{model}/gst_single.conf": _SPEED for model in ("MI210", "MI300X", "MI325X")},
    **{f"{model}/iet_single.conf": [_POWER] for model in ("MI210", "MI300X")},
    **{f"{model}/iet_stress.conf": [_POWER] for model in ("MI300A", "MI325X")},
    **{f"{model}/pebb_single.conf": [_PCIE] for model in ("MI210", "MI300A", "MI300X", "MI325X")},
    **{f"{model}/levels/rvs_level_4.conf": _LEVEL_4 for model in ("MI350P-600W", "MI350X", "MI355X")},
}


def _files(root, python, agfhc, faults):
    assert set(faults) <= set(FAULTS), f"no such fault: {set(faults) - set(FAULTS)}"
    program = f"#!{python} -IS\n" + Path(__file__).with_name("vendor_stand_in.py").read_text()
    files = {}
    for path in [f"{PREFIX}/bin/rvs", f"{PREFIX}/bin/TransferBench", *([f"{AGFHC}/agfhc"] if agfhc else [])]:
        files[path] = program
        files[f"{Path(path).parent}/vendor-stand-in.json"] = json.dumps({**FAULTS, **faults, "root": str(root)})
    for name, actions in CONFIGS.items():
        entries = [f"- name: {each}\n  device: all\n  module: {module}\n  {more}\n" for each, module, more in actions]
        files[f"{PREFIX}/share/rocm-validation-suite/conf/{name}"] = "actions:\n" + "".join(entries)
    return files


def install(host, agfhc=True, **faults):
    """Install the stand-ins on a lab host. A second call replaces the faults, and keeps the record of runs."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in _files("/", "/usr/bin/python3", agfhc, faults).items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(text.encode()), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    unpack = f"rm -rf /{AGFHC} && base64 -d | tar -xzmC / && touch {RUNS} && chmod 666 {RUNS}"
    host.run(unpack, stdin=base64.b64encode(packed.getvalue()).decode())


def lay(root, agfhc=True, **faults):
    """Install the stand-ins under a simulated tree, for plain processes. Returns the folders to put on PATH."""
    (root / "var/tmp").mkdir(parents=True, exist_ok=True)
    for path, text in _files(root, sys.executable, agfhc, faults).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
        (root / path).chmod(0o755)
    return f"{root / PREFIX}/bin:{root / AGFHC}"
