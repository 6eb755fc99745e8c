"""Train a small model on this machine's first GPU through the train playbook: python -m tests.benchmarks.train_gpu

Run it with a Python that has PyTorch and ansible-core. It needs no SSH, container engine or network. The exit status
says whether the job succeeded, its loss fell, and a rerun left it alone. With $OUT set, the reports are kept there.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.ansible import CHECKOUT

ON_GPU = "--device cuda --steps 200 --log-every 10 --width 512 --layers 4 --length 256 --batch 128 --rate 0.0005"
# These checks need a host with an AMD GPU, and are skipped on any other machine.
AMD_HOST = "gpu.* pcie.* driver.* rocm.* os.* container.* kernel.* rdma.* net.* host.memory host.disk host.tuning"


def playbook(folder, variables, seconds):
    (folder / "variables.json").write_text(json.dumps(variables))
    command = ["playbooks/train.yml", "-i", "localhost,", "-e", f"@{folder}/variables.json"]
    done = subprocess.run(
        ["timeout", str(seconds), sys.executable, "-m", "ansible", "playbook", *command],
        cwd=CHECKOUT, env={**os.environ, "LC_ALL": "C.UTF-8"}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, text=True,
    )  # fmt: skip
    lines = [
        line for line in done.stdout.splitlines() if line and not line.startswith(("TASK [", "ok: ", "included: "))
    ]
    return done.returncode, "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cuda also on ROCm; cpu to rehearse")
    parser.add_argument("--seconds", type=int, default=90, help="how long the playbook may take")
    options, began = parser.parse_args(), time.monotonic()
    on_gpu, is_amd = options.device == "cuda", os.path.exists("/dev/kfd")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reports = Path(os.environ.get("OUT", folder), "train_gpu").absolute()
        variables = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "rocm_report_dir": str(reports),
            "rocm_level": "standard" if is_amd or not on_gpu else "quick",
            "validate_devices": [] if on_gpu else ["cpu"],
            "validate_skip": [] if is_amd else AMD_HOST.split(),
            "train_launcher": "single",
            "train_script": "tests/support/small_model.py",
            "train_args": ON_GPU if on_gpu else "",
            "train_python": sys.executable,
            "train_gpus": 1,
            "train_dir": str(folder / "jobs"),
            "train_price_per_gpu_hour": 3.41,
            "train_secrets": {"HF_TOKEN": "", "WANDB_API_KEY": ""},
        }
        status, output = playbook(folder, variables, options.seconds)
        print(output, flush=True)
        log = "".join(path.read_text(errors="replace") for path in folder.glob("jobs/*/nodes/*/*.log"))
        print(
            "The job's log:", *[line for line in log.splitlines() if "loss:" not in line][-25:], sep="\n  ", flush=True
        )
        if status:
            playbook(folder, {**variables, "train_action": "stop"}, 20)
            print(f"FAILED: the playbook exited with {status}.")
            return 1
        run = json.loads((reports / "train-small_model.json").read_text())
        figures = run["figures"]
        again, _output = playbook(folder, variables, options.seconds)
        claims = {
            "the job succeeded": run["state"] == "succeeded",
            f"it ran with {'nccl' if on_gpu else 'gloo'}": f"{'nccl' if on_gpu else 'gloo'} on" in log,
            "its loss fell below half": figures["last_loss"] < figures["first_loss"] / 2,
            "the summary has its rates and cost": figures["tokens_per_second"] > 0 and run["cost"]["total"] > 0,
            "a rerun did not start it again": again == 0 and len(list(folder.glob("jobs/*/nodes/*/*.log"))) == 1,
        }
    for claim, holds in claims.items():
        print(f"{'ok' if holds else 'FAILED'}: {claim}")
    print(f"{time.monotonic() - began:.0f} s in all")
    return not all(claims.values())


if __name__ == "__main__":
    sys.exit(main())
