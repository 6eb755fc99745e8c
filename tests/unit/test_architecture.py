"""Imports follow the layers, node code needs only Python 3.9's standard library, and checks do no I/O."""

import ast
import re
import sys

import pytest

from tests.support.ansible import CHECKOUT

NODE = CHECKOUT / "plugins/module_utils"
CONTROLLER = CHECKOUT / "plugins/plugin_utils"
LAYERS = {
    NODE: [
        "_base",
        "_catalog",
        "_parse",
        "_scheduler",
        "_node",
        "_system",
        "_containers",
        "_measure",
        "_runner",
        "_bringup",
        "_workloads",
        "_slurm",
    ],
    CONTROLLER: [
        "_run",
        "_images",
        "_gate",
        "_ledger",
        "_report",
        "_diagnose",
        "_training",
        "_status",
        "_settings",
        "_flows",
    ],
}


def imports(path, typing=True):
    """Absolute imports by their first name, and relative ones with their dots."""
    tree = ast.parse(path.read_text(), feature_version=(3, 9))
    tree.body = [node for node in tree.body if typing or not ast.unparse(node).startswith("if TYPE_CHECKING:")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level:
                package = "." * node.level + (node.module or "")
                yield from (package, *(f"{package}.{alias.name}" for alias in node.names))
            else:
                yield node.module.partition(".")[0]


def layers_used(path, top):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            package = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            if package.is_relative_to(top):
                yield from ((package / alias.name).relative_to(top).parts[0] for alias in node.names)


@pytest.mark.parametrize("top", LAYERS, ids=lambda top: top.name)
def test_each_layer_imports_only_layers_listed_before_it(top):
    order = LAYERS[top]
    for path in top.rglob("*.py"):
        layer = path.relative_to(top).parts[0]
        assert layer in order, f"{path} is in no layer"
        assert set(layers_used(path, top)) <= set(order[: order.index(layer) + 1]), path


def test_node_code_needs_only_the_standard_library():
    for path in [*NODE.rglob("*.py"), *(CHECKOUT / "plugins/modules").glob("*.py")]:
        allowed = {"ansible", *sys.stdlib_module_names} | (
            {"torch"} if path.parent.name == "pytorch" or path.name == "backends.py" else set()
        )
        foreign = {name for name in imports(path) if "plugin_utils" in name or (name[0] != "." and name not in allowed)}
        assert foreign == set(), path


def test_checks_parsers_and_the_catalog_do_no_io():
    for path in (
        path for each in ("**/checks/*", "**/checks", "_parse/*", "_catalog/*") for path in NODE.glob(f"{each}.py")
    ):
        assert not any(name.endswith("_base.process") for name in imports(path, typing=False)), path
        assert {"os", "pathlib", "subprocess", "socket", "shutil"}.isdisjoint(imports(path, typing=False)), path
        called = {node.func for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)}
        assert "open" not in {function.id for function in called if isinstance(function, ast.Name)}, path


@pytest.mark.parametrize(
    ("what", "pattern", "owners"),
    [
        ("atomic writer", r"os\.replace\((?!draft / )|mkstemp|\)\.replace\(self", ["_base/files.py"]),
        ("reader of a format number", r"\"format\"\]? *[<>]|> FORMAT|raise NewerFormatError\(", ["_base/files.py"]),
        ("HTTP client", r"urllib\.request", ["_base/http.py"]),
        ("unit installer", r"\.wants\b[/\"]|daemon-reload\"", ["_system/systemd.py"]),
        ("way to detach", r"os\.setsid", ["_system/background.py"]),
        ("code packer", r"get_data\(|MAGIC_NUMBER \+", ["_base/pack.py"]),
        ("sender of signals", r"os\.killpg|os\.kill\((?!os\.getpid\(\)|.*, 0\))", ["_base/signals.py"]),
        ("repository writer", r"Signed-By|gpgcheck", ["_system/repository.py"]),
        ("kept container", r"restart=unless-stopped", ["_containers/kept.py"]),
        (
            "match on a message of ours",
            r" in \w+\[.(summary|fix|msg).\]|\[.(summary|fix|msg).\]\.replace",
            ["_flows/accept/row.py", "_report/summary.py"],
        ),
    ],
)
def test_each_mechanism_appears_only_in_the_files_that_own_it(what, pattern, owners):
    """Two files may search our own messages: they only avoid printing a subject that the message already names."""
    files = [path for path in CHECKOUT.glob("plugins/*_utils/**/*.py") if re.search(pattern, path.read_text())]
    assert sorted(str(path).partition("_utils/")[2] for path in files) == owners, what
