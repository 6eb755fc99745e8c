"""What is sent of a project, and what counts as an edit."""

import base64
import io
import os
import shutil
import subprocess
import zipfile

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


def files_in(work):
    return sorted(path.relative_to(work).as_posix() for path in work.rglob("[!.]*") if path.is_file())


def test_a_project_arrives_as_it_is_and_what_the_job_wrote_stays(root, tmp_path):
    work, first = tmp_path / "work", gather()
    unpack(first["project"], work)
    assert files_in(work) == SENT
    assert ((work / "run.py").read_bytes(), (work / "bin/go").stat().st_mode & 0o777) == (b"\xffrun.py", 0o755)
    for name in UNSENT:
        (root / name).write_text("changed")
    assert gather()["content"] == first["content"]
    (work / "checkpoint").write_text("mine")
    (root / "nets/small.py").unlink()
    assert gather()["content"] != first["content"]
    unpack(gather()["project"], work)
    assert files_in(work) == ["bin/go", "checkpoint", "run.py"]


@pytest.mark.parametrize(
    ("script", "words"),
    [("../run.py", "within it"), ("gone.py", "There is no gone.py"), ("out.log", "git ignores it")],
)
def test_the_script_must_be_among_what_is_sent(root, script, words):
    with pytest.raises(InputError, match=words):
        gather(script)


def git(folder, *arguments):
    options = ["-c", "user.name=a", "-c", "user.email=a@example.invalid", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", "-C", folder, *options, *arguments], check=True, capture_output=True, timeout=60)


def checkout(folder):
    folder.mkdir()
    for name, text in {"run.py": "", ".gitignore": "secrets.yaml\n", "secrets.yaml": "key: 1"}.items():
        (folder / name).write_text(text)
    for command in (["init"], ["add", "-A"], ["commit", "-m", "All"]):
        git(folder, *command)
    return folder


def sent(folder):
    archive = project.gather(settings(train_project=str(folder), train_script="run.py"))["project"]
    return sorted(zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))).namelist())


def test_files_ignored_by_a_submodule_or_nested_checkout_are_not_sent(root, tmp_path):
    git(root, "submodule", "add", checkout(tmp_path / "lib"), "nets/lib")
    shutil.copy(tmp_path / "lib/secrets.yaml", root / "nets/lib")
    checkout(root / "nested")
    (root / "entry.py").symlink_to("nets/lib/run.py")
    (root / "config.yaml").symlink_to("nets/lib/secrets.yaml")
    assert sent(root) == sorted([*SENT, "entry.py", "nested/run.py", "nets/lib/run.py"])


def test_gitignore_applies_from_a_parent_folder_and_without_a_repository(tmp_path, monkeypatch):
    top = checkout(tmp_path / "top")
    shutil.copytree(top, top / "part", ignore=shutil.ignore_patterns(".*"))
    monkeypatch.setenv("GIT_DIR", str(top / ".git"))  # as in a hook
    assert sent(top / "part") == ["run.py"]
    shutil.rmtree(top / ".git")
    assert sent(top) == ["part/run.py", "run.py"]


def test_a_project_that_git_ignores_whole_is_not_sent(root):
    (root / "data/run.py").touch()
    with pytest.raises(InputError, match="git ignores it"):
        sent(root / "data")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_checkout_is_refused_until_git_trusts_it(tmp_path, monkeypatch):
    theirs = checkout(tmp_path / "theirs")
    subprocess.run(["chown", "-R", "daemon", theirs], check=True)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with pytest.raises(InputError, match=f"git config --global --add safe.directory {theirs}"):
        sent(theirs)
    git(tmp_path, "config", "--global", "--add", "safe.directory", theirs)
    assert sent(theirs) == ["run.py"]


def test_without_git_only_a_plain_folder_is_sent(root, tmp_path, monkeypatch):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/run.py").touch()
    monkeypatch.setenv("PATH", str(tmp_path / "plain"))
    assert sent(tmp_path / "plain") == ["run.py"]
    with pytest.raises(InputError, match="Install git"):
        sent(root)


def test_a_large_project_is_refused_without_being_read(root):
    with open(root / "weights", "wb") as sparse:
        sparse.truncate(1 << 40)
    with pytest.raises(InputError, match=r"more than 32 MiB .* at weights"):
        gather()


@pytest.mark.parametrize(
    ("state", "then", "starts"),
    [("failed", "old", True), ("failed", "new", False), ("running", "old", False), ("succeeded", None, False)],
)
def test_an_edit_restarts_only_a_job_that_has_ended(state, then, starts):
    own = settings(train_script="/work/run.py")
    record = {"id": "a", "number": 1, "created": 0, "identity": own["__train_identity"], "nodes": ["node1"]}
    record.update(supervised=["node1"], **({"content": then} if then else {}))
    sent = plan.decide([host("node1", own, record, {"state": state})], False, "new")
    on_node = plan.decide([host("node1", own, record, {"state": state}, content="new")], False)
    assert (sent["start"], on_node["start"], bool(sent["warnings"])) == (starts, starts, state == "running")
