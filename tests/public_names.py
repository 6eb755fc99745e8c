"""Every name that users may rely on. `make docs` adds new ones to tests/stored/public-names.txt, and drops none."""

import ast
import re
from pathlib import Path

import yaml
from ansible_collections.gpuops.rocm.plugins.module_utils._node.expectations import KEYS
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.names import function
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.check_ids import ALL
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import role_spec, table

CHECKOUT = Path(__file__).resolve().parents[1]
PROMISED = CHECKOUT / "tests/stored/public-names.txt"
REPORT_FILES = (
    "report.json",
    "report.html",
    "junit.xml",
    "metrics.prom",
    "fit.txt",
    "limit.txt",
    "unfit.txt",
)
PLUGINS = {
    "modules": "module",
    "filter": "filter",
    "inventory": "inventory",
    "connection": "connection",
    "callback": "callback",
}


def _block(path, name):
    if path.suffix == ".yml":
        return yaml.safe_load(path.read_text())[name]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == name:
            return yaml.safe_load(node.value.value) or {}
    return {}


def _options(path):
    doc = _block(path, "DOCUMENTATION")
    options = dict(doc.get("options") or {})
    fragments = doc.get("extends_documentation_fragment", [])
    for fragment in [fragments] if isinstance(fragments, str) else fragments:
        if fragment.startswith("gpuops.rocm."):
            file, _dot, part = fragment.removeprefix("gpuops.rocm.").partition(".")
            block = _block(CHECKOUT / f"plugins/doc_fragments/{file}.py", part.upper() or "DOCUMENTATION")
            options.update(block.get("options") or {})
    return options


def _tree(entries):
    """Names, with their inner names and their choices."""
    for name, entry in entries.items():
        yield name
        yield from (f"{name}={choice}" for choice in entry.get("choices", ()))
        for key in ("options", "suboptions", "contains"):
            yield from (f"{name}.{inner}" for inner in _tree(entry.get(key) or {}))


def offered():
    names = {f"playbook {path.stem}" for path in CHECKOUT.glob("playbooks/*.yml")}
    names |= {f"check {check}" for check in ALL}
    names |= {
        f"variable {name}"
        for name in [*_tree({**table()["shared"], **table()["playbooks"]}), *(f"rocm_expect.{key}" for key in KEYS)]
    }
    names |= {f"report file {name}" for name in (*REPORT_FILES, "topology.conf")}
    for path in [
        *CHECKOUT.glob("playbooks/*.yml"),
        *CHECKOUT.glob("playbooks/tasks/*"),
        *CHECKOUT.glob("roles/*/tasks/*"),
    ]:
        text = path.read_text()
        names |= {f"tag {tag}" for tags in re.findall(r"tags: (.*)", text) for tag in re.findall(r"\w+", tags)} - {
            "tag always"
        }
        for module, arguments, name in re.findall(
            r"(?s)gpuops\.rocm\.(\w+):((?:(?!- name:).)*?)register: ([a-z]\w+)", text
        ):
            if module == "flow":
                returned = function(re.search(r"do: (\S+)", arguments)[1]).__annotations__["return"].__annotations__
            else:
                returned = _tree(_block(CHECKOUT / f"plugins/modules/{module}.py", "RETURN"))
            names |= {f"result {name}", *(f"result {name}.{key}" for key in returned)}
    for role in CHECKOUT.glob("roles/*"):
        names |= {f"role {role.name}", *(f"variable {name}" for name in _tree(role_spec(role.name)))}
    for folder, kind in PLUGINS.items():
        for path in CHECKOUT.glob(f"plugins/{folder}/*.{'yml' if kind == 'filter' else 'py'}"):
            names.add(f"{kind} {path.stem}")
            names |= {f"{kind} {path.stem} takes {name}" for name in _tree(_options(path))}
            names |= {f"{kind} {path.stem} returns {name}" for name in _tree(_block(path, "RETURN"))}
    return names


def public():
    """What is offered, less the internal modules."""
    modules = CHECKOUT.glob("plugins/modules/*.py")
    internal = {
        path.stem for path in modules if _block(path, "DOCUMENTATION")["short_description"].startswith("(Internal)")
    }
    return {name for name in offered() if not (name.startswith("module ") and name.split()[1] in internal)}


def promised():
    return set(PROMISED.read_text().splitlines())


if __name__ == "__main__":
    PROMISED.write_text("".join(f"{name}\n" for name in sorted(promised() | public())))
