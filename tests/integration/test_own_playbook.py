"""The roles in a user's own playbook, on simulated trees over the local connection."""

import json
import subprocess

import pytest

from tests.support import tools
from tests.support.ansible import CHECKOUT, ansible

from .test_validate import cluster, last_report, troubles

VALIDATE = "gpuops.rocm.validate"
QUICK = {"role": VALIDATE, "rocm_level": "quick"}


def run_plays(folder, *plays, flags=(), env=None, **options):
    plays = [{"hosts": "gpu_nodes", "gather_facts": False, **play} for play in plays]
    (folder / "own.yml").write_text(json.dumps(plays))
    env = {"ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections"), **(env or {})}
    return ansible("ansible-playbook", "own.yml", "-i", "cluster", *flags, cwd=folder, env=env, **options)


def included(**variables):
    return {"include_role": {"name": VALIDATE}, "vars": {"rocm_level": "quick", **variables}}


def reports(folder):
    paths = sorted(folder.glob("reports/2*/report.json"), key=lambda path: path.stat().st_mtime_ns)
    return [{name: host["fit"] for name, host in json.loads(path.read_text())["hosts"].items()} for path in paths]


def test_each_run_in_a_playbook_reports_its_own_findings(tmp_path):
    cluster(tmp_path, {"node01": []})
    too_many = {"block": [included(rocm_expect={"gpus": 9})], "rescue": [{"debug": {}}]}
    done = run_plays(tmp_path, {"tasks": [too_many, included()]}, {"roles": [QUICK]})
    assert done.returncode == 0, done.stdout
    assert reports(tmp_path) == [{"node01": False}, {"node01": True}, {"node01": True}]


@pytest.mark.parametrize("use", [{"roles": [QUICK]}, {"tasks": [included()]}], ids=["roles", "include_role"])
def test_under_serial_a_report_covers_the_batches_so_far(tmp_path, use):
    cluster(tmp_path, {"node01": [], "node02": [], "node03": ["gpu_off_bus"]})
    done = run_plays(tmp_path, {"serial": 2, **use})
    assert done.returncode == 2, done.stdout
    assert "left the run" not in done.stdout
    assert "2 of 2 nodes are fit" in done.stdout
    assert reports(tmp_path)[-1] == {"node01": True, "node02": True, "node03": False}


@pytest.mark.parametrize(
    ("play", "words"),
    [
        ({"strategy": "free", "roles": [QUICK]}, "Give the play `strategy: linear`"),
        ({"serial": 1, "roles": [{"role": "gpuops.rocm.train", "train_model": "deepseek"}]}, "this play has `serial`"),
        ({"tasks": [{"gpuops.rocm.preflight": {"roles": "primas"}}]}, "primus"),
    ],
    ids=["free", "train under serial", "unknown role"],
)
def test_a_play_that_cannot_work_is_refused(tmp_path, play, words):
    cluster(tmp_path, {"node01": [], "node02": []})
    done = run_plays(tmp_path, play)
    assert (done.returncode, words in done.stdout, reports(tmp_path)) == (2, True, []), done.stdout


def test_preflight_accepts_a_single_role_name(tmp_path):
    cluster(tmp_path, {"node01": []})
    done = run_plays(tmp_path, {"tasks": [{"gpuops.rocm.preflight": {"roles": "primus"}}]})
    assert done.returncode == 0, done.stdout


def test_a_role_takes_shared_variables_as_parameters_and_as_a_dependency(tmp_path):
    cluster(tmp_path, {"node01": []})
    role = {"role": "gpuops.rocm.gpu_access", "rocm_users": ["nobody"]}
    (tmp_path / "roles/mine/meta").mkdir(parents=True)
    (tmp_path / "roles/mine/meta/main.yml").write_text(json.dumps({"dependencies": [role]}))
    done = run_plays(
        tmp_path, {"roles": [role]}, {"roles": ["mine"]}, flags=["--check", "--diff", "-e", "ansible_become=no"]
    )
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("Validating arguments against arg spec") == 2
    assert "nobody" in done.stdout


def test_a_loosely_typed_inventory_gives_the_same_result_in_our_play_and_the_users(tmp_path):
    cluster(
        tmp_path, {"node01": []}, "[gpu_nodes:vars]\nrocm_level=Quick\nrocm_expect={'gpus': 9}\nrocm_users=root, nobody"
    )
    ours = ansible("ansible-playbook", CHECKOUT / "playbooks/validate.yml", "-i", "cluster", cwd=tmp_path)
    found = troubles(last_report(tmp_path)[0]["hosts"]["node01"])
    theirs = run_plays(tmp_path, {"roles": [VALIDATE]})
    assert (ours.returncode, theirs.returncode, len(reports(tmp_path))) == (2, 2, 2), theirs.stdout
    assert troubles(last_report(tmp_path)[0]["hosts"]["node01"]) == found
    assert ("gpu.count", "fail", None) in found


def test_the_json_callback_gives_json_with_the_summary_in_a_result(tmp_path):
    cluster(tmp_path, {"node01": [], "node02": []})
    env = {
        "ANSIBLE_COLLECTIONS_PATH": f"{CHECKOUT / 'collections'}:{tools.ansible_posix()}",
        "ANSIBLE_STDOUT_CALLBACK": "ansible.posix.json",
    }
    output = json.loads(run_plays(tmp_path, {"roles": [QUICK]}, env=env, stderr=subprocess.PIPE).stdout)
    assert "2 of 2 nodes are fit" in output["plays"][0]["tasks"][-1]["hosts"]["node01"]["summary"]
