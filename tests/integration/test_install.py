"""site.yml from a clone under any name, and from the collection installed outside the checkout."""

import json
import subprocess
import tarfile

import pytest

from tests.lab import PODMAN, SETTINGS, Lab
from tests.lab.play import Run
from tests.support import release
from tests.support.ansible import ansible


def git(*arguments, cwd):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree as it is now, committed or not."""
    folder = release.copy_of_checkout(tmp_path_factory.mktemp("source") / "any name")
    for command in (["init"], ["add", "-A"], ["commit", "-m", "All"]):
        git(*command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        lab.add("node01", packages=PODMAN)
        yield lab


def run_site(lab, folder, playbook, env=None):
    lab.inventory(folder / "cluster", **SETTINGS)
    done = ansible("ansible-playbook", playbook, "-i", "cluster", cwd=folder, env=env)
    assert done.returncode == 0, done.stdout
    assert "\n1 of 1 nodes are fit" in done.stdout
    report = folder / "reports/latest/report.json"
    assert json.loads(report.read_text())["hosts"]["node01"]["facts"]["gpus"][0]["model"] == "MI355X"
    assert report.with_name("report.html").stat().st_size


def test_site_runs_from_a_tarball(lab, clone, tmp_path):
    tarball = release.build(clone, tmp_path)
    with tarfile.open(tarball) as archive:
        assert [member.name for member in archive if member.issym() or member.name.startswith("tests")] == []
    env = release.install(tarball, tmp_path)
    run_site(lab, tmp_path, "gpuops.rocm.site", env)
    (tmp_path / "half").write_text("a\nb rack 4\n")
    for words, refusal in (
        ("-i cluster -t quick", "leave nothing to check"),
        ("-i half -c local", "could not read all"),
    ):
        Run(ansible("ansible-playbook", "gpuops.rocm.validate", *words.split(), cwd=tmp_path, env=env)).refused(refusal)


def test_site_runs_from_a_git_url(lab, clone, tmp_path):
    git("clone", "--bare", str(clone), "remote.git", cwd=tmp_path)
    run_site(lab, tmp_path, "gpuops.rocm.site", release.install(f"git+file://{tmp_path}/remote.git", tmp_path))


def test_site_runs_from_a_clone(lab, clone, tmp_path):
    git("clone", str(clone), "my gpus", cwd=tmp_path)
    run_site(lab, tmp_path / "my gpus", "site.yml")
