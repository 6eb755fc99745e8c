#!/usr/bin/env python3
"""Try gpuops.rocm on this machine's AMD GPUs in about 15 minutes, and pack what the project needs to learn from it.

It installs nothing and changes no setting. It loads idle GPUs fully for five minutes. Other arguments go to
ansible-playbook, such as --become, -e validate_python=/path/to/python or -e validate_image=rocm/pytorch:TAG.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

PLAYBOOKS = Path(__file__).resolve().parents[1] / "playbooks"
LEVELS = ("quick", "standard", "burn_in")


def play(name: str, variables: dict[str, object], more: list[str]) -> None:
    """An unfit node is a result like any other, so the exit status is not judged."""
    command = ["ansible-playbook", str(PLAYBOOKS / f"{name}.yml"), "-i", "node,", "-c", "local"]
    variables = {**variables, "ansible_python_interpreter": sys.executable}
    subprocess.run([*command, "-e", json.dumps(variables), *more], check=False)


def validate(folder: Path, level: str, seconds: int, more: list[str]) -> dict[str, object]:
    play("validate", {"rocm_level": level, "rocm_report_dir": str(folder), "validate_burn_in_seconds": seconds}, more)
    if not (folder / "report.json").exists():
        sys.exit(f"The level {level} wrote no report: see the error above.")
    node = json.loads((folder / "report.json").read_text())["hosts"]["node"]
    # The facts hold addresses and serial numbers. The bundle has them too, masked.
    return {key: node[key] for key in ("verdict", "labels", "findings", "measurements")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--folder", type=Path, default=Path("hardware-trial"), help="a new folder for the results")
    parser.add_argument("--burn-in-seconds", type=int, default=300)
    options, more = parser.parse_known_args()
    folder = options.folder.resolve()
    if not shutil.which("ansible-playbook"):
        sys.exit("ansible-playbook is not on the PATH. Install it with `pipx install ansible-core`.")
    if folder.exists():
        sys.exit(f"{folder} exists. Move it away, or name another with --folder.")
    results = {level: validate(folder / level, level, options.burn_in_seconds, more) for level in LEVELS}
    play("support_bundle", {"support_bundle_dir": str(folder), "support_bundle_mask": True}, more)
    if not (folder / "masked-1.tar.gz").exists():
        sys.exit("No bundle was written: see the error above.")
    (folder / "results.json").write_text(json.dumps(results, indent=1))
    with tarfile.open(folder / "send-this.tar", "w") as archive:
        for name in ("masked-1.tar.gz", "results.json"):
            archive.add(folder / name, name, filter=_anonymous)
    print(", ".join(f"{level}: {result['verdict']}" for level, result in results.items()))
    print(f"Look through {folder / 'send-this.tar'}, and send it with a line on each finding that is wrong or missing.")


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    main()
