"""The ledger through the playbooks, and runs that must not leave a verdict. Nodes are simulated trees."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.lab.play import Run
from tests.sim import write_node
from tests.support import browser, ledger
from tests.support.ansible import CHECKOUT, ansible, kill_midway

BOOT_ID = "proc/sys/kernel/random/boot_id"


class Cluster:
    def __init__(self, folder, name="cluster", hosts=("node01", "node02")):
        self.folder, self.inventory = folder, folder / name
        self.inventory.write_text(
            "head\n[gpu_nodes]\n" + "".join(f"{host}\n" for host in hosts) + "[all:vars]\nansible_connection=local\n"
            f"ansible_python_interpreter={sys.executable}\nrocm_level=quick\nvalidate_skip=gpu.access,host.disk\n"
            f"rocm_root={self.inventory}-{{{{inventory_hostname}}}}\n"
        )
        for host in hosts:
            self.simulate(host)

    def simulate(self, host, *faults, boot=1):
        tree = Path(f"{self.inventory}-{host}")
        shutil.rmtree(tree, ignore_errors=True)
        (write_node(tree, faults=faults, machine=tree.name) / BOOT_ID).write_text(f"{tree.name}-{boot}")

    def play(self, name, *flags, **variables):
        playbook = name if isinstance(name, Path) else CHECKOUT / f"playbooks/{name}.yml"
        words = [playbook, "-i", self.inventory, "-e", json.dumps(variables), *flags]
        return Run(
            ansible("ansible-playbook", *words, cwd=self.folder, env={"ANSIBLE_CONFIG": str(CHECKOUT / "ansible.cfg")})
        )


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


def test_history_survives_a_new_report_folder_a_limit_and_another_node_of_the_same_name(cluster, tmp_path):
    assert "First sight, so there is no past to compare with: node[01-02]" in cluster.play("validate").passed().text
    Cluster(tmp_path, "other", ["node01"]).play("validate").passed()
    cluster.simulate("node01", "port_flapping")
    cluster.simulate("node02", "gpu_off_bus")
    shutil.copy(cluster.inventory, tmp_path / "of-a-job")
    cluster.play("validate", "-l", "node02", rocm_report_dir="one").refused("NEW: The node has 7 GPUs, and it had 8")
    assert (tmp_path / "reports/latest").resolve() == tmp_path / "one"

    cluster.play("ledger", ledger_action="accept").refused("Give -l and ledger_reason")
    done = cluster.play("ledger", "-l", "node02", ledger_action="accept", ledger_reason="Sold one.").passed()
    assert "node02: Accepted 7 GPUs and 8 active fabric ports: Sold one." in done.text
    shown = cluster.play("status", rocm_report_dir="status").passed().text
    assert "1 of 2 nodes were fit when last seen" in shown
    assert "node02 It turned unfit: The node has 7 GPUs" in shown

    cluster.inventory = tmp_path / "of-a-job"  # the other cluster's counters are the newest under this name
    cluster.play("validate", rocm_report_dir="two").refused("node01 FAIL rdma.errors NEW: mlx5_7:1 has lost its link")
    assert (tmp_path / "two/fit.txt").read_text() == "node02\n"


def test_a_damaged_ledger_is_refused_and_one_that_cannot_be_written_is_named(cluster, tmp_path, monkeypatch):
    state = tmp_path / "kept/ledger/state-000000007.json.gz"
    state.parent.mkdir(parents=True)
    state.write_text("x")
    cluster.play("validate", validate_history_dir="kept").refused("state-000000007.json.gz is damaged", "Move it")
    assert list((tmp_path / "kept").rglob("*")) == [state.parent, state]
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    assert "NOT REMEMBERED. The ledger in" in cluster.play("validate").passed().text


@pytest.mark.parametrize(
    ("name", "flags", "words"),
    [
        ("validate", "-l head", "leaves none of the GPU nodes"),
        ("site", "-l head", "leaves none of the GPU nodes"),
        ("validate", "--tags quick", "-e rocm_level=quick"),
        ("validate", "--skip-tags validate", "These tags leave nothing to check"),
        ("validate", "-e rocm_level=slow", "not one of quick"),
        ("validate", "-e validate_mended=node1", "the inventory has no such host"),
    ],
)
def test_a_run_that_checks_nothing_fails_and_leaves_no_old_verdict(cluster, tmp_path, name, flags, words):
    (tmp_path / "reports/old").mkdir(parents=True)
    (tmp_path / "reports/old/fit.txt").write_text("node01\n")
    (tmp_path / "reports/latest").symlink_to("old")
    cluster.play(name, *flags.split(), rocm_report_dir="reports/old").refused(words)
    assert sorted(path.name for path in (tmp_path / "reports").rglob("*")) == ["fit.txt.stale", "old"]


def test_a_killed_run_leaves_no_old_verdict(cluster, tmp_path):
    (tmp_path / "fit.txt").write_text("node01\n")
    kill_midway(
        CHECKOUT / "playbooks/validate.yml",
        "-i",
        cluster.inventory,
        "-e",
        "rocm_report_dir=.",
        cwd=tmp_path,
        when=(tmp_path / "fit.txt.stale").exists,
    )
    assert not (tmp_path / "fit.txt").exists()


def test_a_partly_parsed_inventory_is_refused_without_our_ansible_cfg(cluster):
    cluster.inventory.write_text(cluster.inventory.read_text().replace("node02\n", "node02 rack 4\n"))
    playbook = CHECKOUT / "playbooks/validate.yml"
    done = ansible("ansible-playbook", playbook, "-i", cluster.inventory, "-c", "local", cwd=cluster.folder)
    Run(done).refused("Ansible could not read all of the inventory")


def test_validate_mended_is_refused_in_the_inventory(cluster):
    cluster.inventory.write_text(f"{cluster.inventory.read_text()}validate_mended=node01\n")
    cluster.play("validate").refused("validate_mended holds for one run")


def test_with_no_fit_node_the_limit_file_selects_no_host(cluster):
    cluster.simulate("node01", "gpu_busy")
    waiver = {"check": "gpu.idle", "hosts": "node1", "reason": "a typing error", "until": "2999-01-01"}
    cluster.play("validate", "-l", "node01", validate_waivers=[waiver]).refused("the inventory has no such host")
    cluster.play("status", "-l", "@reports/latest/limit.txt").refused("leaves us with no hosts")


def test_from_cron_a_busy_node_is_only_read_and_is_fit(cluster, tmp_path):
    cluster.simulate("node01", "gpu_busy")
    done = cluster.play("validate", "-l", "node01", validate_busy="quick", rocm_level="standard").passed()
    assert not (tmp_path / "reports/latest").is_symlink()
    assert "In use, and so only read: node01" in done.text
    metrics = next(tmp_path.glob("reports/*/metrics.prom")).read_text()
    assert all(f'host_{name}{{host="node01"}} 1' in metrics for name in ("fit", "busy"))
    cluster.simulate("node01", "gpu_busy", "vram_stranded")  # on another GPU than the job's
    cluster.play("validate", "-l", "node01", validate_busy="quick").refused("in use, and no process holds it")


def test_a_users_failed_task_is_in_the_report_but_no_log_output_is_not(cluster, tmp_path):
    Cluster(tmp_path, hosts=["node01", "node02", "node03"])
    tasks = [
        {"name": "Mount", "shell": "echo no such share >&2; false", "when": "inventory_hostname == 'node01'"},
        {"shell": "echo hunter$((1+1)) >&2; false", "no_log": True, "when": "inventory_hostname == 'node02'"},
    ]
    play = {"hosts": "gpu_nodes", "gather_facts": False, "pre_tasks": tasks, "roles": ["gpuops.rocm.validate"]}
    (tmp_path / "own.yml").write_text(json.dumps([play]))
    cluster.play(tmp_path / "own.yml").refused("1 of 3 nodes are fit")
    report = (tmp_path / "reports/latest/report.json").read_text()
    assert "The task 'Mount' failed" in report
    assert ("no such share" in report, "hunter2" in report) == (True, False)


def test_a_playbook_that_imports_validate_may_skip_it(cluster, tmp_path):
    (tmp_path / "own.yml").write_text(json.dumps([{"import_playbook": str(CHECKOUT / "playbooks/validate.yml")}]))
    cluster.play(tmp_path / "own.yml", "-l", "head", "--skip-tags", "validate").passed()


def test_the_status_page_plots_offline_and_escapes_text_from_hosts(tmp_path):
    gate = ledger.week(tmp_path / "ledger")
    gate.run(n4=ledger.node("d", kernel="<img src=x onerror=alert(1)>"))
    given = {"validate_history_dir": gate.folder, "rocm_report_dir": str(tmp_path), "status_since": "2027-01-01"}
    Run(ansible("ansible-playbook", "playbooks/status.yml", "-e", json.dumps(given))).passed()
    with browser.chromium(tmp_path / "profile") as page:
        page.open(tmp_path / "status.html")
        assert len(page.seen("Network.requestWillBeSent")) == 1
        assert "to <img src=x onerror=alert(1)>." in page.value("document.body.innerText")
        assert page.value("document.querySelector('details[open] .curve').getBBox().width") > 399
        assert page.value("document.documentElement.scrollWidth <= innerWidth")
