"""Public names and stored files of earlier releases still work. Add to tests/stored/, and edit nothing there."""

import json
import re
import shutil
import tarfile
from xml.etree import ElementTree

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts import tools
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training import control
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fleet import baseline
from ansible_collections.gpuops.rocm.plugins.plugin_utils._images import lock
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import counters
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import folder
from ansible_collections.gpuops.rocm.plugins.plugin_utils._status import view
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import listing, page, plan, recovery, summary
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training.hosts import Host, job_state

from tests import public_names
from tests.sim import write_node
from tests.support import fleet, ledger, train_plans
from tests.support.ansible import CHECKOUT

STORED = CHECKOUT / "tests/stored"


def each(kind):
    return pytest.mark.parametrize("path", sorted(STORED.glob(f"{kind}/*")), ids=lambda path: path.name)


def test_no_public_name_has_been_removed():
    assert public_names.promised() - public_names.offered() == set()


def test_each_public_name_is_promised():
    assert public_names.public() - public_names.promised() == set(), "Make it private, or run `make docs`."


def test_the_public_names_include_a_sample_of_each_kind():
    assert {
        "playbook site",
        "role slurm_gpu",
        "variable rocm_level=burn_in",
        "variable rocm_expect.gpus",
        "module node_check takes root",
        "module gpu_verify returns measurements",
        "filter parse_training_log",
        "inventory slurm",
        "check fleet.regression",
        "variable upgrade_batches",
        "result validate_report.unfit",
        "result train_report.run",
        "tag host_tuning",
        "report file fit.txt",
    } <= public_names.offered()


@each("reports")
def test_no_fact_of_a_stored_report_has_been_renamed(path, tmp_path):
    def keys(value):
        if isinstance(value, dict):
            return set(filter(str.isidentifier, value)) | keys(list(value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    stored = keys([host["facts"] for host in json.loads(path.read_text())["hosts"].values()])
    today = keys(inspect({"root": str(write_node(tmp_path))})["facts"]) | {*tools.Engine._fields, *tools.Image._fields}
    assert stored - today == set()


@each("reports")
def test_all_report_files_can_be_written_from_a_stored_report(path, tmp_path):
    stored = json.loads(path.read_text())
    written = folder.write(stored, str(tmp_path))
    assert {path.name for path in written.iterdir()} >= set(public_names.REPORT_FILES)
    assert json.loads((written / "report.json").read_text()) == stored
    assert (written / "fit.txt").read_text().split() == [name for name, host in stored["hosts"].items() if host["fit"]]
    failures = [f for host in stored["hosts"].values() for f in host["findings"] if f["status"] == "fail"]
    assert failures
    assert all(finding["summary"] in (written / "report.html").read_text() for finding in failures)
    assert len(ElementTree.parse(written / "junit.xml").findall("testsuite")) == len(stored["hosts"])


def keys(value, above=""):
    if isinstance(value, dict):
        return {above}.union(*(keys(inner, f"{above}.{key}") for key, inner in value.items()))
    return {above}.union(*(keys(inner, above) for inner in value)) if isinstance(value, list) else {above}


@each("reports")
def test_a_new_report_has_every_key_of_an_old_one(path, tmp_path):
    stored = json.loads(path.read_text())
    new = json.loads(json.dumps(fleet.report([inspect({"root": str(write_node(tmp_path, "mi300x_single"))})])))
    assert set(stored) <= set(new)
    old = stored["hosts"]["node01"]
    assert set(old) <= set(new["hosts"]["n1"])
    assert keys(old["findings"]) <= keys(new["hosts"]["n1"]["findings"])
    assert keys({**old["facts"], "engine": None}) - keys(new["hosts"]["n1"]["facts"]) == set()


@each("bundles")
def test_a_bundle_gives_the_findings_that_its_node_gave(path):
    def statuses(findings):
        return {(finding["check"], finding["subject"], finding["status"]) for finding in findings}

    with tarfile.open(path) as archive:
        (member,) = (name for name in archive.getnames() if name.endswith("findings.json"))
        then = json.load(archive.extractfile(member))
    now = inspect({"bundle": str(path)})
    assert statuses(then) <= statuses(now["findings"])
    assert [new for new in statuses(now["findings"]) - statuses(then) if new[2] == "fail"] == []


@each("baselines")
def test_a_baseline_is_read_whole(path):
    assert baseline.read(str(path)) == json.loads(path.read_text())["hosts"] != {}


@each("image-locks")
def test_an_image_lock_is_read_whole(path):
    digests = [entry["digest"] for entry in lock.read(path).values()]
    assert digests == re.findall(r"sha256:\w+", path.read_text()) != []


@each("histories")
def test_a_history_is_read_whole(path):
    assert counters.Counters(str(path.parent), path.stem, "cluster").best_guess() == json.loads(path.read_text())


@each("ledgers")
def test_a_ledger_is_read_whole_and_used_by_the_next_run(path, tmp_path):
    gate = ledger.Gate(shutil.copytree(path, tmp_path / "ledger"))
    gate.now += 7 * ledger.DAY
    status = view.build(gate.folder, {}, 0, gate.now)
    assert ([node["state"] for node in status["nodes"]], status["problems"]) == (["unfit", "unfit", "fit", "fit"], [])
    assert {len(trend["points"]) for node in status["nodes"] for trend in node["trends"]} == {7}
    assert ("host.history", "fail") in gate.complaints(n3=ledger.node("c", boot=3))


def stored_job_hosts(path, job, **variables):
    """The hosts of a stored job, as the playbook sees them."""
    nothing = dict.fromkeys(("record", "verdict", "stop", "needs", "wait", "log_bytes"), 0)
    answer = control.act({**nothing, "job": job, "directory": str(path), "host": "node1", "figures": True}, True)
    return [Host("node1", train_plans.settings(train_script="/work/run.py", train_name=job, **variables), answer)]


@each("jobs")
def test_a_job_that_has_ended_is_summarised_and_not_started_again(path):
    hosts = stored_job_hosts(path, "done")
    run = summary.summarize(job_state(hosts), None)
    assert (run["state"], run["figures"]["last_loss"], run["cost"]["price_per_gpu_hour"]) == ("succeeded", 2.5, 2.5)
    assert "4.5 at step 1, 2.5 at step 3" in page.render(run)
    assert plan.decide(hosts, False, "what the script is now")["start"] is False
    jobs = listing.jobs(stored_job_hosts(path, None, train_action="list"))
    assert [(job["name"], job["state"]) for job in jobs] == [("done", "succeeded"), ("broken", "failed")]


@each("jobs")
def test_a_job_that_has_failed_gets_a_verdict(path):
    found = job_state(stored_job_hosts(path, "broken"))
    verdict = recovery.judge(found, {"node1": train_plans.validated()})
    text = summary.render(summary.summarize(found._replace(verdict=verdict), None))
    assert "KeyError: 'rate'" in text
    assert "The program's own fault." in text
