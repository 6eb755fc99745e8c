"""What is sent of a project, and what counts as an edit."""

import subprocess

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training.project import unpack
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import plan, project

from tests.support.train_plans import host, settings

SENT = ["bin/go", "nets/small.py", "run.py"]
UNSENT = [".env", "nets/__pycache__/a.pyc", "env/pyvenv.cfg", "reports/1/report.json", "data/big", "out.log"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "project"
    for name in (*SENT, *UNSENT):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"\xff" + name.encode())
    (root / "bin/go").chmod(0o700)
    (root / ".gitignore").write_text("data/\n*.log\n")
    subprocess.run(["git", "init", "-q", root], check=True)
    monkeypatch.chdir(root)
    return root


def gather(script="./run.py"):
    return project.gather(settings(train_project=".", train_script=script))


def held(work):
    return sorted(path.relative_to(work).as_posix() for path in work.rglob("[!.]*") if path.is_file())


def test_a_project_arrives_as_it_is_and_what_the_job_wrote_stays(root, tmp_path):
    work, first = tmp_path / "work", gather()
    unpack(first["project"], work)
    assert held(work) == SENT
    assert ((work / "run.py").read_bytes(), (work / "bin/go").stat().st_mode & 0o777) == (b"\xffrun.py", 0o755)
    for name in UNSENT:
        (root / name).write_text("changed")
    assert gather()["content"] == first["content"]
    (work / "checkpoint").write_text("mine")
    (root / "nets/small.py").unlink()
    assert gather()["content"] != first["content"]
    unpack(gather()["project"], work)
    assert held(work) == ["bin/go", "checkpoint", "run.py"]


@pytest.mark.parametrize(
    ("script", "words"),
    [("../run.py", "within it"), ("gone.py", "There is no gone.py"), ("out.log", "git ignores it")],
)
def test_the_script_must_be_among_what_is_sent(root, script, words):
    with pytest.raises(InputError, match=words):
        gather(script)


def test_a_large_project_is_refused_unread(root):
    with open(root / "weights", "wb") as sparse:
        sparse.truncate(1 << 40)
    with pytest.raises(InputError, match=r"more than 32 MiB .* at weights"):
        gather()


@pytest.mark.parametrize(
    ("state", "then", "starts"),
    [("failed", "old", True), ("failed", "new", False), ("running", "old", False), ("succeeded", None, False)],
)
def test_an_edit_starts_a_job_that_has_ended(state, then, starts):
    own = settings(train_script="/work/run.py")
    record = {"id": "a", "number": 1, "created": 0, "identity": own["__train_identity"], "nodes": ["node1"]}
    record.update(supervised=["node1"], **({"content": then} if then else {}))
    sent = plan.decide([host("node1", own, record, {"state": state})], False, "new")
    on_node = plan.decide([host("node1", own, record, {"state": state}, content="new")], False)
    assert (sent["start"], on_node["start"], bool(sent["warnings"])) == (starts, starts, state == "running")
