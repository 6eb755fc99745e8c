"""The checks that a published collection has to pass, on the built tarball."""

import json
import os
import re
import shutil
from types import SimpleNamespace

import pytest

from tests.support import release, tools
from tests.support.ansible import CHECKOUT, ansible

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    source = release.copy_of_checkout(folder / "source")
    tarball = release.build(source, source)
    env = release.install(tarball, folder)
    return SimpleNamespace(
        source=source, tarball=tarball, env=env, installed=folder / "installed/ansible_collections/gpuops/rocm"
    )


def release_tool(program, *arguments, cwd, env=None):
    folder = tools.installed("release")
    env = {"PATH": f"{folder}:{os.environ['PATH']}", **(env or {})}
    done = ansible(folder / program, *arguments, cwd=cwd, env=env)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.timeout(1800)
def test_ansible_test_sanity(built, tmp_path):
    done = release.sanity(shutil.copytree(built.installed, tmp_path / "ansible_collections/gpuops/rocm"))
    assert done.returncode == 0, done.stdout
    assert {"import", "pylint", "validate-modules"} <= set(re.findall(r'Running sanity test "(.+?)"', done.stdout))


def test_antsibull_docs(built):
    options = ["--plugin-docs", "--validate-collection-refs=self", "--skip-rstcheck"]
    release_tool("antsibull-docs", "lint-collection-docs", *options, ".", cwd=built.installed, env=built.env)


def test_galaxy_importer(built, tmp_path):
    # `make lint` has run ansible-lint already, with a stricter profile.
    (tmp_path / "importer.cfg").write_text("[galaxy-importer]\nRUN_ANSIBLE_LINT = False\n")
    env = {"GALAXY_IMPORTER_CONFIG": str(tmp_path / "importer.cfg")}
    output = release_tool("python", "-m", "galaxy_importer.main", built.tarball, cwd=tmp_path, env=env)
    assert "Importer processing completed successfully" in output
    assert not re.search("^(WARNING|ERROR)", output, re.M), output


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("module", "plugins/modules/*.py"),
        ("filter", "plugins/filter/*.yml"),
        ("inventory", "plugins/inventory/*.py"),
        ("connection", "plugins/connection/*.py"),
        ("role", "roles/*"),
    ],
)
def test_ansible_doc_shows_each_plugin_and_role(built, tmp_path, kind, files):
    names = {f"gpuops.rocm.{path.stem}" for path in CHECKOUT.glob(files)}
    done = ansible("ansible-doc", "--json", "-t", kind, *names, cwd=tmp_path, env=built.env)
    shown = json.loads(done.stdout)
    assert set(shown) == names
    assert all((each.get("doc") or each["entry_points"]["main"])["short_description"] for each in shown.values())


def test_the_execution_environment_gives_a_build_context(built):
    release_tool("ansible-builder", "create", cwd=built.source)
    context = built.source / "context/_build"
    assert built.tarball.name in (context / "requirements.yml").read_text()
    assert (context / built.tarball.name).read_bytes() == built.tarball.read_bytes()
    assert "pipelining = true" in (context / "ansible.cfg").read_text()
