"""An unattended Slurm cluster: the installed examples, the manual's cron lines, mail, and logind's setting."""

import email
import email.policy
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.lab.play import Run
from tests.support import packages, release, rocm_stand_in
from tests.support.ansible import CHECKOUT, ansible
from tests.support.cluster import cluster, narrow_link

COLLECTIONS = "/usr/share/ansible/collections"  # Ansible looks here by default
EXAMPLES = f"{COLLECTIONS}/ansible_collections/gpuops/rocm/examples"
MANUAL = (CHECKOUT / "docs/unattended.md").read_text()
SETTINGS = {"rocm_expect": {"memlock": "64KiB"}, "validate_skip": ["rdma.bandwidth", "rdma.gpu_direct", "rccl.*"]}


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    installed = release.install(release.build(release.copy_of_checkout(folder / "source"), folder), folder)
    mounts = {installed["ANSIBLE_COLLECTIONS_PATH"]: COLLECTIONS, rocm_stand_in.prefix(): "/opt/rocm"}
    with cluster(1, mounts=mounts) as started:
        for host in started.hosts:
            host.run("mkdir -p work/group_vars; cat > work/group_vars/all.yml", user="ops", stdin=json.dumps(SETTINGS))
        yield started


def run_without_checkout(slurm, command):
    prepare = f"cd ~/work; export PATH={Path(sys.executable).parent}:$PATH LC_ALL=C.UTF-8"
    return slurm.run(f"{prepare}; {command} 2>&1", check=False)


def test_the_installed_train_example_needs_no_variable(slurm):
    command = f"sbatch --parsable --nodes=1 {EXAMPLES}/slurm/train.sbatch 1 sh -c 'echo rank $NODE_RANK of $NNODES'"
    job = slurm.finish(run_without_checkout(slurm, command).stdout.strip())
    assert (job.status, job.output.splitlines()[-2:]) == (0, ["Training on node01", "rank 0 of 1"]), job.output


def test_the_installed_daily_example_needs_no_variable(slurm):
    slurm.wait(lambda: slurm.states() == {"node01": "idle"}, "an idle node")
    done = run_without_checkout(slurm, f"{EXAMPLES}/cron/daily.sh gpu")
    assert (done.returncode, done.stdout) == (0, "")
    host = json.loads(slurm.run("cat work/reports/latest/report.json").stdout)["hosts"]["node01"]
    assert (host["level"], host["fit"]) == ("standard", True)


def test_the_cron_lines_print_only_when_the_run_cannot_finish(slurm):
    watch, status = re.findall(r"(?m)^\*/\d+ [* ]+cd /srv/gpuops && (.*)", MANUAL)

    def mailed(line):
        return run(f"salloc -Q --gpus=8 sh -c {shlex.quote(line)}")

    def run(command):
        return run_without_checkout(slurm, command).stdout

    run(f"cp {EXAMPLES}/ansible.cfg . && mkdir cluster && cp -r group_vars {EXAMPLES}/slurm/allocation.yml cluster")
    assert mailed(watch) == ""
    with narrow_link(slurm.nodes[0]):
        assert mailed(watch) == ""
    assert run("cat reports/watch/unfit.txt") == "node01\n"
    assert mailed(status) == ""
    assert "node01" in run("cat status.log")
    assert "not found" in mailed(f"PATH=/nowhere:/bin; {watch.replace('ansible-playbook', 'no-ansible')}")
    run("echo 'validate_strict: perhaps' > cluster/group_vars/gpu_nodes.yml")
    assert "validate_strict" in mailed(watch)


def test_a_real_sendmail_delivers_the_installed_examples_mail(slurm, tmp_path):
    """dma, with no network: it delivers to a local user."""
    packages.unpacked("dma", tmp_path)
    host = slurm.controller.lab.add(
        "mail", profile=None, mounts={tmp_path: "/opt/dma", CHECKOUT / "examples": EXAMPLES}
    )
    host.run("dpkg-deb -x /opt/dma/dma_*.deb /")
    notice = json.loads(re.search(r"(?s)```json\n(.*?)```", MANUAL)[1])
    notice["summary"] += "\nBcc: root\n\n.\n"
    host.run(f"PATH=/usr/bin {EXAMPLES}/notify/mail.py ops", user="ops", stdin=json.dumps(notice))
    text = slurm.wait(lambda: host.run("cat /var/mail/ops", check=False).stdout, "the mail", 30)
    mail = email.message_from_string(text, policy=email.policy.default)
    assert (mail["Subject"].split()[:4], mail["Bcc"]) == (["[gpuops]", "node03", "is", "unfit"], None)
    assert mail["From"] and "pcie.link: The link runs at x8." in mail.get_content()


def test_the_printed_fix_clears_the_warning_about_logind(slurm):
    (node,), lab = slurm.nodes, slurm.controller.lab
    node.run("cp /bin/sleep /tmp/systemd-logind; setsid -f /tmp/systemd-logind 900 </dev/null >/dev/null 2>&1")
    folder = lab.folder / "report"
    limits = {"rdma_memlock": "8MiB", "rdma_nofile": 16384}
    inventory = lab.inventory(lab.folder / "hosts", [node], **SETTINGS, **limits, rocm_report_dir=str(folder))

    def finding():
        Run(ansible("ansible-playbook", "playbooks/validate.yml", "-i", inventory, "-e", "rocm_level=quick")).passed()
        found = json.loads((folder / "report.json").read_text())["hosts"]["node01"]["findings"]
        return next(each for each in found if each["check"] == "host.ipc")

    Run(ansible(*shlex.split(finding()["command"]))).passed()
    assert finding()["status"] == "pass"
