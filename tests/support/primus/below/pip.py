"""A stand-in pip for the real Primus. It prints its arguments, and creates the few files that Primus's scripts need."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

words, packages = sys.argv[1:], Path(sysconfig.get_path("purelib"))
print("pip", *words)
if "z3-solver" in words:
    (packages / "z3/lib").mkdir(parents=True, exist_ok=True)
    (packages / "z3/lib/libz3.so").touch()
if "rocm-sdk-devel" in words:
    (packages / "_rocm_sdk_devel/lib").mkdir(parents=True, exist_ok=True)
    (packages / "_rocm_sdk_devel/__init__.py").touch()
    (packages / "torch.pth").write_text(os.environ["LAB_PACKAGES"])
    shutil.copytree("/opt/programs", Path(sys.prefix, "bin"), dirs_exist_ok=True)
