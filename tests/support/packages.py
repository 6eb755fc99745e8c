"""Debian's programs, fetched when a test first needs them."""

import shutil
import subprocess
from pathlib import Path

APT_INSTALL = Path(__file__).resolve().parents[1] / "lab" / "apt-install"


def installed(package):
    """The path of the package's program of the same name. For packages that bring no service."""
    if not shutil.which(package):
        subprocess.run([APT_INSTALL, package], check=True, timeout=900)
    return shutil.which(package)


def unpacked(package, folder, program=None):
    """The path of a self-contained daemon. Its package is unpacked and not installed, so that no service starts."""
    program = program or package
    if shutil.which(program):
        return shutil.which(program)
    download = ["apt-get", "-qq", "download", package]
    if subprocess.run(download, cwd=folder, timeout=300).returncode:
        subprocess.run([APT_INSTALL], check=True, timeout=900)  # with no package, it only refreshes the lists
        subprocess.run(download, cwd=folder, check=True, timeout=300)
    subprocess.run(["dpkg-deb", "-x", next(folder.glob(f"{package}_*.deb")), folder], check=True, timeout=60)
    return folder / "usr" / "bin" / program
