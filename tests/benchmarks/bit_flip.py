"""Prove through Ansible that gpu_verify passes this machine's GPU, and fails it for one flipped bit.

    python -m tests.benchmarks.bit_flip

Run it with a Python that has PyTorch and ansible-core, on an idle GPU. The flips happen in a wrapper around that
Python (tests/support/faulty_torch), and the module does not know about them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.ansible import CHECKOUT
from tests.support.faulty_torch import faulty_python

CASES = {
    "no fault": ([], []),
    "one bit of one product": ([{"do": "flip", "in": "exact", "call": 2, "at": 0.618, "bit": 0}], ["compute.exact"]),
    "one bit of memory": ([{"do": "flip", "in": "pattern", "call": 7, "at": 0.25, "bit": 41}], ["memory.pattern"]),
}


def through_ansible(folder, **arguments):
    """The result of gpu_verify on this machine, from a real playbook."""
    result, playbook = Path(folder) / "result.json", Path(folder) / "verify.yml"
    tasks = [
        {"gpuops.rocm.gpu_verify": arguments, "register": "kernels"},
        {"ansible.builtin.copy": {"content": "{{ kernels | to_json }}", "dest": str(result)}},
    ]
    variables = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    playbook.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "vars": variables, "tasks": tasks}]))
    done = subprocess.run(
        [sys.executable, "-m", "ansible", "playbook", "-i", "localhost,", playbook],
        cwd=CHECKOUT, env={**os.environ, "LC_ALL": "C.UTF-8"}, stdin=subprocess.DEVNULL, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(result.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda:0", help="cuda:0 also on ROCm")
    device, proven = parser.parse_args().device, True
    with tempfile.TemporaryDirectory() as folder:
        result = through_ansible(folder, devices=[device])
    proven &= result["verdict"] in ("pass", "warn")
    print(f"nothing named: {result['verdict']}, under the back end {result['ran_with']['backend']}")
    for case, (faults, expected) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            python = faulty_python(folder, *faults) if faults else sys.executable
            result = through_ansible(folder, python=python, devices=[device])
        failed = [finding["check"] for finding in result["findings"] if finding["status"] == "fail"]
        right = failed == expected and result["verdict"] in (("fail",) if faults else ("pass", "warn"))
        proven &= right
        print(f"{case}: {result['verdict']}, {'as it should be' if right else 'WHICH IS WRONG'}")
        for finding in result["findings"]:
            if not faults or finding["status"] != "pass":
                print(f"  {finding['status']:5} {finding['check']:17} {finding['summary']}")
    return not proven


if __name__ == "__main__":
    sys.exit(main())
