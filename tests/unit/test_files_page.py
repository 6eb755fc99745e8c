"""docs/files.md lists each file that the code on a node writes, and no other.

Every call that writes is found in the source. Where constants make its path, that path must be on the page. Every
other call needs an entry in COMPUTED_PATHS, which names its rows.
"""

import ast
import functools
import importlib
import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import rdma
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.software import FABRIC_ENV
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm.converge import LOCK
from ansible_collections.gpuops.rocm.plugins.module_utils._system.repository import Repository
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm import release, unit

from tests.support import files_page
from tests.support.ansible import CHECKOUT

NODE = CHECKOUT / "plugins/module_utils"
UNITS = "/etc/systemd/system"
# Calls that make a file, and the index of the path among their arguments; None for a method of the path itself.
WRITERS = {
    r"(.*changes|files)\.write|(files\.)?(write_new|shared_mutex)|os\.(makedirs|mkdir)|(systemd\.)?Unit": 0,
    r"os\.(symlink|link|rename)|shutil\.(copy\w*|move)|Record|BootUnit": 1,
    r".*\.(write_text|write_bytes|touch|symlink_to|mkdir)": None,
}
REPOSITORIES = [
    Repository.for_apt("gpuops-rocm-*", "", "", ""),
    *(Repository.for_rpm("gpuops-rocm-*", "", "", family, "") for family in ("rhel", "suse")),
]
# By source file: the path expressions that it writes to, and their rows. A variable's name in a row is a `*` here.
COMPUTED_PATHS = {
    "_base/files.py": (["target.parent", "path", "descriptor"], ["*/.gpuops-*.tmp"]),
    "_bringup/at_boot/classes.py": (["folder", "path"], []),  # in sysfs and configfs
    "_bringup/at_boot/modes.py": (["gpu / f'current_{kind}_partition'"], []),  # in sysfs
    "_bringup/data_root.py": (["shared", "wanted", "shared / user.pw_name"], ["*/"]),
    "_bringup/engines/enroot.py": (["hook"], ["/etc/enroot/hooks.d/99-rocm-gpuops.sh"]),
    "_bringup/isolation.py": (["path"], ["/etc/environment"]),
    "_bringup/rdma.py": (["due", "record"], ["/run/gpuops-rocm/", rdma.SLURMD_FILE]),
    "_bringup/tuning/loaders.py": (
        ["self._file", "self._menu"],
        ["/etc/default/grub", "/etc/default/grub.d/zz-gpuops-rocm.cfg", "/boot/*/grub.cfg"],
    ),
    "_containers/images/access.py": (["path"], ["/dev/shm/gpuops-pull-*/"]),
    "_containers/images/conversion.py": (
        ["draft", "lock", "lock.parent", "partial", "scratch", "made.with_name(image_file.RECORD)"],
        ["*/", "/var/tmp/gpuops-convert-*/"],
    ),
    "_containers/kinds/enroot.py": (
        ["f'{private}/.credentials'", "f'{private}/.curlrc'", "scratch / f'.tokens.{os.geteuid()}'"],
        ["/dev/shm/gpuops-pull-*/"],
    ),
    "_containers/kinds/docker.py": (["f'{private}/contexts'"], ["/dev/shm/gpuops-pull-*/"]),
    "_measure/fabric/cluster.py": (["path"], ["*/.gpuops-*"]),
    "_measure/fabric/environment.py": (["path", "folder"], [f"/{FABRIC_ENV}", "*/"]),
    "_measure/kernels/program/native/collectives.py": (["Path(store)"], ["*/"]),
    "_base/process.py": (['log'], []),
    "_runner/control.py": (['folder.path', "folder.path / 'code.zip'", 'folder.stop'], ["*/*/"]),
    "_runner/detached.py": (['logs'], ["*/*/"]),
    "_runner/folder.py": (['probe', "self.path / 'lock'", "self.path / f'{name}.json'"], ["*/*/"]),
    "_runner/runner.py": (["logs / 'result.json'", 'path'], ["*/*/"]),
    "_measure/vendor/steps.py": (['example', 'results'], ["*/*/"]),
    "_measure/vendor/tools.py": (['self.folder'], ["*/*/"]),
    "_measure/rccl/build.py": (["with_mpi"], ["*/"]),
    "_node/collect.py": (["path"], ["*/"]),
    "_node/probe/take.py": (["theirs"], []),  # a pipe
    "_slurm/converge.py": (["f'{folder}/{LOCK}'", "path"], [f"*/{LOCK}", "*/gres.conf", "*/slurm.conf"]),
    "_slurm/keeper.py": (["path"], ["*/"]),
    "_slurm/record.py": (
        ["self._top / INBOX / f'{self._key}.{time.time_ns()}.{kind}.json.gz'", "own"],
        ["*/ledger/inbox/", "*/ledger/waiting/"],
    ),
    "_slurm/standalone/install.py": (["folder"], []),  # of the metrics
    "_slurm/standalone/main.py": (["options.metrics"], ["*/gpuops_rocm.prom"]),
    "_system/background.py": (["folder", "self.folder / name", "folder / 'alive'"], ["/dev/shm/gpuops-pull-*/"]),
    "_system/changes.py": (["path", "self._path"], []),  # for its callers
    "_system/limits.py": (["f'{folder}/empty.tar'"], ["*/"]),
    "_system/repository.py": (
        ["self.path", "self.key_path"],
        [path for each in REPOSITORIES for path in (each.path, each.key_path)],
    ),
    "_system/source.py": (["prefix", "prefix / STAMP", "prefix / place"], ["*/", "/opt/gpuops/perftest/"]),
    "_system/systemd.py": (  # for its callers
        ["self.path", "self.name", "self._root / self._program", "self._root / self._plan",
         "self._link.parent", "self._link"],
        [],
    ),
    "_workloads/primus/checklist.py": (["script"], ["*/"]),
    "_workloads/primus/checkout.py": (["folder.parent", "folder.with_name(f'.{folder.name}.lock')"], ["*/.*.lock"]),
    "_workloads/pytorch/converge.py": (["path", "folder"], ["*/*/", "*/*/bin/run", "*/*/bin/python"]),
    "_workloads/pytorch/venv.py": (["self.record", "self.path"], ["*/*/"]),
    "_workloads/training/control.py": (["work", "work / name", "work / queue.PROGRAM", "path"], ["*/*/", "*/"]),
    "_workloads/training/project.py": (["work / SENT", "path", "path.parent"], ["*/*/"]),
    "_workloads/training/runs.py": (["self.folder", "self._path(kind)", "self._path('json')"], ["*/*/"]),
    "_workloads/training/supervisor.py": (["str(path)"], ["*/*/"]),
    "_workloads/vllm/converge.py": (["self.folder"], ["*/"]),
    "_workloads/vllm/release.py": (["path.parent", "path"], [str(unit.key_file("*")), str(release._path("*"))]),
}  # fmt: skip
# Changed by a program that we run, or in place.
BY_OTHER_MEANS = {
    "/etc/group", "/etc/gshadow", "/dev/kfd", "/dev/dri/renderD*", "/var/lib/systemd/linger/*",
    "/boot/*/gpuops-draft.cfg", f"{UNITS}/multi-user.target.wants/vllm-*.service", "/tmp/gpuops-container-*/",
}  # fmt: skip


class Anything(str):
    """Stands in for the unknown value of a local variable."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self


def target(call):
    """The expression for what a call writes; None if it writes nothing."""
    name, text = ast.unparse(call.func), ast.unparse(call)
    if re.fullmatch(r"(\w+\.)?open|open_private", name):
        writing = re.search(r"O_CREAT|, '[wax][b+]*'", text) and not isinstance(call.args[0], ast.Call)
        return call.args[0] if writing or name == "open_private" else None
    if name == "Record" and "changes" not in text:  # a measurement's Record writes no file
        return None
    for pattern, place in WRITERS.items():
        if re.fullmatch(pattern, name):
            return call.func.value if place is None else call.args[place]
    return None


def evaluate(call, constants):
    """The paths that a call writes; none if a local variable decides where they start."""
    name, node = ast.unparse(call.func), target(call)
    local = {each.id: Anything("*") for each in ast.walk(node) if isinstance(each, ast.Name)}
    try:
        value = str(eval(ast.unparse(node), {**local, **constants, "root": Path("/")}))
    except (TypeError, ValueError):
        return []
    if name == "Record":
        return [f"{'/run/gpuops-rocm' * ('STATE' in ast.unparse(call))}/var/lib/gpuops-rocm/{value}.json"]
    if name == "BootUnit":
        units = [f"{UNITS}/{folder}gpuops-{value}.service" for folder in ("", "multi-user.target.wants/")]
        return [f"/usr/local/lib/gpuops-rocm/{value}.py", f"/etc/gpuops/{value}.json", *units]
    if name.endswith("Unit") and value != "*":
        wanted_by = next((word.value.value for word in call.keywords if word.arg == "wanted_by"), "multi-user.target")
        return [f"{UNITS}/{value}", *([f"{UNITS}/{wanted_by}.wants/{value}"] if wanted_by else [])]
    return [value] if value.startswith("/") else []


def writes(text, constants):
    """The paths that some source writes, and the targets whose paths are computed at run time."""
    calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call) and target(node)]
    found = [(ast.unparse(target(call)), evaluate(call, constants)) for call in calls]
    return {path for _text, paths in found for path in paths}, {text for text, paths in found if not paths}


@functools.cache
def survey():
    paths, computed = set(), {}
    for file in NODE.rglob("*.py"):
        source, text = file.relative_to(NODE), file.read_text()
        if any(target(node) for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)):
            dotted = ".".join(["ansible_collections.gpuops.rocm.plugins.module_utils", *source.with_suffix("").parts])
            known, targets = writes(text, vars(importlib.import_module(dotted)))
            paths |= known
            computed.update({str(source): targets} if targets else {})
    return paths, computed


def rows_for(path):
    """The rows with an absolute path that match this path, a folder above it, or a file in it."""
    fixed = (row for row in files_page.paths() if row.startswith("/"))
    return {
        row
        for row in fixed
        if fnmatchcase(path, row) or (row.endswith("/") and f"{path}/".startswith(row)) or row.startswith(f"{path}/")
    }


def test_each_fixed_path_that_the_code_writes_is_on_the_page():
    assert [path for path in survey()[0] if not rows_for(path)] == [], "Add a row to docs/files.md."


def test_each_write_to_a_computed_path_is_listed_in_computed_paths():
    expected = {source: set(targets) for source, (targets, _rows) in COMPUTED_PATHS.items()}
    assert survey()[1] == expected, "Add the file to docs/files.md, and the write to COMPUTED_PATHS."


def test_the_page_has_every_listed_row_and_no_row_that_nothing_writes():
    named = {row for _targets, rows in COMPUTED_PATHS.values() for row in rows} | BY_OTHER_MEANS
    matched = {
        row for path in survey()[0] for row in rows_for(path) if not row.startswith(f"{path}/") or row[-1] == "/"
    }
    assert files_page.paths() - matched == named - matched


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("changes.write(NEW, text)", ({"/etc/new"}, set())),
        ("open(f'{NEW}/{job.name}.log', 'ab')", ({"/etc/new/*.log"}, set())),
        ("Record(changes, 'new')", ({"/var/lib/gpuops-rocm/new.json"}, set())),
        ("(folder / 'new').write_text(text)", (set(), {"folder / 'new'"})),
        ("open(NEW, 'rb'); stream.write(text)", (set(), set())),
    ],
)
def test_a_new_write_is_noticed(code, found):
    assert writes(code, {"NEW": "/etc/new"}) == found
    assert not any(map(rows_for, found[0]))


def test_no_task_writes_a_file_by_itself():
    tasks = [*CHECKOUT.glob("roles/*/tasks/*"), *CHECKOUT.glob("playbooks/*.yml"), *CHECKOUT.glob("playbooks/tasks/*")]
    writing = r"ansible\.builtin\.(copy|template|\w+infile|replace|get_url|unarchive|git|tempfile|shell|command):"
    assert [path for path in tasks if re.search(writing, path.read_text())] == []
