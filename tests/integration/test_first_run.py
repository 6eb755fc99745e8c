"""What a newcomer meets: hosts without a GPU, a fix to paste, and a login left from an interrupted run."""

import json
import re
import sys

import pytest

from tests.lab import SETTINGS, TEST_PYTHON, Lab
from tests.lab.play import Run, playbook, role, state
from tests.support import release
from tests.support.ansible import ansible
from tests.support.training import VARIABLES, add_node

SECRET = "hunter2hunter2"
QUICK = {**SETTINGS, "rdma_packages": [], "validate_skip": ["container.engine"]}
WHY = "Outside the group gpu_nodes, only a host with an AMD GPU on its PCI bus is set up."


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def db(lab):
    """A host that no test may change. Its only AMD graphics are in the processor."""
    host = lab.add("db1", faults=["no_gpu", "integrated_gpu"])
    before = state(host)
    yield host
    assert state(host) == before


def inventory_flags(folder, groups, **variables):
    """The flags for an inventory with these groups."""
    (lab,) = {host.lab for hosts in groups.values() for host in hosts}
    path = lab.inventory(folder / "cluster", **{**QUICK, "rocm_report_dir": folder / "report", **variables})
    lines = [
        f"[{name}]\n" + "".join(f"{h.name} ansible_port={h.port}\n" for h in hosts) for name, hosts in groups.items()
    ]
    path.write_text("".join(lines) + "[all:vars]" + path.read_text().partition("[gpu_nodes:vars]")[2])
    return "-i", path


def run(name, *flags):
    return Run(ansible("ansible-playbook", "site.yml" if name == "site" else f"playbooks/{name}.yml", *flags))


def paste(line, **where):
    return Run(ansible("/bin/sh", "-c", line, **where))


def test_site_leaves_a_host_with_no_gpu_alone_and_the_gate_names_it(lab, db, tmp_path):
    inventory = inventory_flags(tmp_path, {"db": [db], "gpus": [lab.add("gpu1")]})
    done = run("site", *inventory, "-t", "gpu_access,rdma,fabric,validate")
    done.refused("1 of 2 nodes are fit", f"Not changed: db1. {WHY}", "The host was not changed.")
    assert done.changed["db1"] == 0 < done.changed["gpu1"]
    assert (tmp_path / "report/fit.txt").read_text() == "gpu1\n"
    assert "-l db1" not in (tmp_path / "report/report.json").read_text()
    assert "db1" not in run("validate", *inventory, "-e", "rocm_hosts=gpus").passed().output


@pytest.mark.parametrize("name", ["node", "cluster", "primus", "pytorch", "serve", "slurm"])
def test_a_run_that_finds_no_gpu_node_changes_nothing_and_fails(db, tmp_path, name):
    inventory = inventory_flags(tmp_path, {"db": [db]}, vllm_model="some/model")
    run(name, *inventory).refused(f"No host is left to work on. Not changed: db1. {WHY}")


def test_hosts_are_chosen_by_group_pci_bus_or_cpu_devices(lab, db, tmp_path):
    """In a dry run, the chosen hosts are the ones that report a change."""
    new = lab.add("new", faults=["driver_unloaded"])
    lost, cpu, head = (lab.add(name, node=db.node) for name in ("lost", "cpu", "head"))
    inventory = inventory_flags(tmp_path, {"db": [db], "gpus": [new, cpu], "gpu_nodes": [lost], "slurm_hosts": [head]})
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/cpu").write_text("validate_devices: cpu")
    done = run("node", *inventory, "-e", "rocm_hosts=all", "-t", "rdma", "--check").passed()
    assert [name for name, count in done.changed.items() if count] == ["cpu", "lost", "new"]
    assert "Not changed: db1,head." in done.text
    assert "Not changed: db1." in run("slurm", *inventory, "-e", "rocm_hosts=db", "-t", "always").passed().text
    on_cpu = run("pytorch", *inventory, "-e", "rocm_hosts=head pytorch_devices=cpu", "--check")
    assert "Not changed" not in on_cpu.text
    assert "TASK [gpuops.rocm.pytorch :" in on_cpu.text


def test_upgrade_spends_no_batch_on_a_host_with_no_gpu(lab, db, tmp_path):
    inventory = inventory_flags(tmp_path, {"db": [db], "gpus": [lab.add("gpu2")]})
    done = run("upgrade", *inventory, "-t", "gpu_access").refused(
        "1 of 2 nodes are upgraded", f"db1: Not touched. {WHY}"
    )
    assert done.output.count("PLAY [Upgrade a batch]") == 1


def test_train_leaves_no_record_on_a_host_with_no_gpu_and_prints_how_to_stop(lab, db, tmp_path):
    node, bare = add_node(lab, "trainer"), lab.add("db2", node=db.node, mounts=TEST_PYTHON)
    for host in (node, bare):
        host.write("/srv/job.py", "import time\ntime.sleep(300)\n")
    job = {**VARIABLES, "train_script": "/srv/job.py", "train_python": sys.executable, "train_wait": 0}
    done = run("train", *inventory_flags(tmp_path, {"all": [bare, node]}, **job)).passed()
    assert [host.run("ls", user="ops").stdout for host in (bare, node)] == ["", "gpuops-jobs\n"]
    assert "job was stopped" in paste(re.search(r"Stop: +(.*)", done.output)[1]).passed().text


@pytest.mark.parametrize(
    ("flags", "variables", "words"),
    [
        (["-e", "rocm_hosts=gpsu"], {}, "rocm_hosts is 'gpsu', which matches no host."),
        (["-e", "rocm_hosts=gpsu", "-l", "db1"], {}, "which matches no host."),
        ([], {"rocm_hosts": "db"}, "Give it with -e"),
    ],
)
def test_a_pattern_that_would_have_no_effect_is_refused(db, tmp_path, flags, variables, words):
    run("validate", *inventory_flags(tmp_path, {"db": [db]}, **variables), *flags).refused(words)


def test_a_printed_fix_works_as_pasted_and_shows_no_secret(lab, tmp_path):
    host = lab.add("carols")
    host.run("useradd carol")
    inventory = tmp_path / "my hosts"
    inventory.write_text(f"carols ansible_port={host.port}\n")
    (tmp_path / "password").write_text("open")
    (tmp_path / "site's.yml").write_text(json.dumps({**QUICK, "rocm_report_dir": str(tmp_path / "report")}))
    vault = ["--vault-password-file", tmp_path / "password"]
    Run(ansible("ansible-vault", "encrypt", *vault, tmp_path / "site's.yml")).passed()
    flags = ["-i", inventory, "-u", "ops", "--become", f"--ssh-common-args=-F {lab.ssh_config}", *vault]
    flags += ["-e", f"@{tmp_path}/site's.yml", "-e", f"rocm_users=carol vllm_api_key={SECRET}"]
    done = run("validate", *flags).refused("carol cannot open")
    (command,) = re.findall(r"ansible-playbook .* -t gpu_access", done.output)
    assert "--become" in command
    report = json.loads((tmp_path / "report/report.json").read_text())
    assert any(command in (finding["fix"] or "") for finding in report["hosts"]["carols"]["findings"])
    assert SECRET not in done.output + "".join(path.read_text() for path in (tmp_path / "report").glob("[a-z]*"))
    paste(command).passed()
    assert "render" in host.run("id -nG carol").stdout


def test_with_the_installed_collection_printed_commands_lead_from_bundle_to_fix(lab, tmp_path):
    host = lab.add("bundled")
    env = release.install(release.build(release.copy_of_checkout(tmp_path / "source"), tmp_path), tmp_path)
    where = {"cwd": tmp_path, "env": env}
    flags = [*inventory_flags(tmp_path, {"gpus": [host]}), "-e", '{"support_bundle_dir": "my bundles"}']
    collected = Run(ansible("ansible-playbook", "gpuops.rocm.support_bundle", *flags, **where)).passed()
    diagnosed = paste(re.search(r"To read them: (.*)", collected.output)[1], **where).passed()
    paste(re.search(r"Fix: (.* -t gpu_access)", diagnosed.output)[1], **where).passed()
    assert "render" in host.run("id -nG ops").stdout

    alone = ["gpuops.rocm.diagnose", "-e", '{"diagnose_paths": ["my bundles"]}']
    assert (
        "Run gpuops.rocm.site on that node, with -t gpu_access."
        in Run(ansible("ansible-playbook", *alone, **where)).text
    )

    # Beside a playbook, a collection needs no setting, and is found for that playbook alone.
    (tmp_path / "installed").rename(tmp_path / "collections")
    (tmp_path / "mine.yml").write_text("- import_playbook: gpuops.rocm.support_bundle")
    collected = Run(ansible("ansible-playbook", "mine.yml", *flags, cwd=tmp_path)).passed()
    assert "Read 1 bundle." in paste(re.search(r"To read them: (.*)", collected.output)[1], cwd=tmp_path).text


def cached_login(host):
    """The locked-memory limit and the groups of the SSH session that Ansible keeps open."""
    inventory = host.lab.inventory(host.lab.folder / host.name, [host])
    done = ansible("ansible", "all", "-i", inventory, "-m", "raw", "-a", "echo has $(ulimit -l) $(id -nG)")
    return re.search(r"has (.*)", done.stdout)[1].split()


def test_an_ssh_session_from_before_a_change_is_not_reused(lab, tmp_path):
    """After Ctrl-C the node finishes the change, and Ansible keeps its login. Here another login makes the change."""
    host = lab.add("late")
    cached_login(host)
    role("rdma", host, **QUICK, ansible_control_path=tmp_path / "s").passed()
    assert cached_login(host)[0] == "64"
    assert role("rdma", host, **QUICK).passed().changed == {"late": 0}
    assert cached_login(host)[0] == "8192"

    host.run("usermod --append --groups render,video ops")
    assert role("gpu_access", host).passed().changed == {"late": 0}
    assert "render" in cached_login(host)
    assert "connection stop" not in role("gpu_access", host, "-vvv").passed().output

    folders = {**QUICK, "rocm_report_dir": tmp_path, "support_bundle_dir": tmp_path}
    host.write("/etc/security/limits.d/zz.conf", "ops - memlock 128\n")
    playbook("playbooks/validate.yml", [host], **folders).refused("A login can lock 128 KiB")
    host.run("rm /etc/security/limits.d/zz.conf")
    playbook("playbooks/support_bundle.yml", [host], **folders).passed()
    assert cached_login(host)[0] == "8192"
    assert "gpuops-bundle" not in host.run("ls /tmp").stdout
