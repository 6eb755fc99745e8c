"""Write the files that come from the code and from the tables of settings. Run it with `make docs`."""

import functools
import inspect
import re
import textwrap
from pathlib import Path

import yaml
from ansible_collections.gpuops.rocm.plugins.module_utils._node.expectations import KEYS
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings import load
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.check_ids import SUITES

CHECKOUT = Path(__file__).resolve().parents[1]
NOTE = "<!-- Generated from the code by `make docs`. -->"
FROM_TABLE = "# Generated from meta/settings.yml by `make docs`."
WHY_RAW = """\
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
"""
CHECKS_INTRO = """\
Each row says what must be true for the check to pass. A check that does not apply gives no finding, and one whose
files are empty is `unknown`. [Validation](validation.md) says how findings add up to a verdict.
"""
TYPE_IN_WORDS = {
    "bool": "Type: boolean.",
    "int": "Type: integer.",
    "float": "Type: number.",
    "dict": "Type: dictionary.",
    "list": "Type: list.",
}
SECTIONS = {
    "node_check": "On each node, at every level",
    "gpu_verify": "The kernels, from `standard` up",
    "rdma_check": "RDMA on one node, from `standard` up",
    "rccl_test": "rccl-tests, from `standard` up",
    "fabric": "Between nodes, from `standard` up",
    "fleet": "Across the fleet",
    "ledger": "From the ledger",
    "run": "The run itself",
    "primus": "In the role `primus`, not in validation",
}


def cell(text):
    text = " ".join(text) if isinstance(text, list) else text
    return re.sub(r"\b[COVM]\(([^)]*)\)", r"`\1`", " ".join(text.split())).replace("|", "\\|")


def table(head, rows):
    return ["", *(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]), ""]


def checks():
    lines = [NOTE, "# Checks", "", CHECKS_INTRO]
    for name, suite in SUITES.items():
        rules = {check: [inspect.getdoc(rule) for each, rule in suite.rules if each == check] for check in suite.ids}
        rows = [[f"`{check}`", cell(list(dict.fromkeys(filter(None, texts))))] for check, texts in rules.items()]
        lines += [f"## {SECTIONS[name]}", *table(["Check", "Rule"], rows)]
    return "\n".join(lines)


def flow(value):
    return yaml.safe_dump(value, default_flow_style=True, width=1000).removesuffix("...\n").strip()


def meaning(option):
    """The description, with what the table says of the values."""
    parts = [option["description"]] if isinstance(option["description"], str) else list(option["description"])
    if "choices" in option:
        parts.append(f"One of {', '.join(f'C({choice})' for choice in option['choices'])}.")
    if "range" in option:
        parts.append("From {} to {}.".format(*option["range"]))
    if "options" in option:
        parts.append(f"Keys: {', '.join(f'C({key})' for key in option['options'])}.")
    return " ".join(parts)


def documented_type(option):
    """The type that users see. A table says ``raw`` where the variable's own reader converts it."""
    return option.get("documented_type", option["type"])


def variables(spec):
    rows = [
        [
            f"`{name}`",
            documented_type(option),
            f"`{cell(flow(option['default']))}`" if "default" in option else "",
            cell(meaning(option)),
        ]
        for name, option in spec.items()
    ]
    return table(["Variable", "Type", "Default", "Meaning"], rows)


def reference():
    lines = [NOTE, "# Reference", "", "For modules and filters, run `ansible-doc gpuops.rocm.NAME`.", ""]
    lines += ["## Shared variables", *variables(load.table()["shared"])]
    lines += ["## Keys of `rocm_expect`", "", "Sizes are written like `8GiB` or `8G`, and units are powers of 1024."]
    lines += table(["Key", "Meaning"], [[f"`{key}`", cell(meaning)] for key, (_reader, meaning) in KEYS.items()])
    lines += ["## Variables of playbooks", *variables(load.table()["playbooks"])]
    lines += ["## Variables of roles", "", "A role's variables start with its name, and its README lists them.", ""]
    lines += [*(f"- [`{role}`](../roles/{role}/README.md)" for role in load.ROLES), ""]
    return "\n".join(lines)


class Indented(yaml.SafeDumper):
    def increase_indent(self, flow=False, indentless=False):
        return super().increase_indent(flow)

    def ignore_aliases(self, data):
        return True


def dump(value):
    return yaml.dump(value, Dumper=Indented, sort_keys=False, width=110)


def borrowed(role):
    """The other roles whose variables this one reads: those that its first task checks."""
    tasks = CHECKOUT / "roles" / role / "tasks"
    named = re.findall(r"\w+", " ".join(re.findall(r" roles: .*", "".join(map(Path.read_text, tasks.iterdir())))))
    return [other for other in load.ROLES if other in named and other != role]


def argument(option):
    """A variable's entry in an argument spec. WHY_RAW says why some types, and all defaults, are given in words."""
    kind, words = documented_type(option), [meaning(option)]
    if kind == "str":
        typed = {"type": "str"}
    elif kind == "list" and option.get("elements") == "str":
        typed = {"type": "list", "elements": "str"}
    else:
        typed = {"type": "raw"}
        words += [TYPE_IN_WORDS[kind]] if kind != "raw" else []
    if option.get("default") not in (None, [], {}):
        words.append(f"Default: C({flow(option['default'])}).")
    return {"description": " ".join(words), **typed}


def argument_specs(role):
    own, options = load.table(role), {}
    for name, option in {**own["variables"], **load.table()["shared"]}.items():
        options[name] = argument(option)
        if "version_added" in option:
            options[name]["version_added"] = option["version_added"]
    for other in borrowed(role):
        options.update({name: argument(option) for name, option in load.role_spec(other).items()})
    main = {"short_description": own["short_description"], "description": own["description"], "options": options}
    return f"---\n{FROM_TABLE}\n{WHY_RAW}{dump({'argument_specs': {'main': main}})}"


def defaults(role):
    """A variable with no default is a comment: as null, it would hide a default in the user's own role."""
    lines = ["---", FROM_TABLE]
    for name, option in load.role_spec(role).items():
        lines += ["", *textwrap.wrap(cell(meaning(option)), 118, initial_indent="# ", subsequent_indent="# ")]
        lines.append(dump({name: option["default"]}).strip() if "default" in option else f"# {name}:")
    return "\n".join(lines) + "\n"


def example(role):
    play = {"hosts": "gpu_nodes", "roles": [{"role": f"gpuops.rocm.{role}", **load.table(role)["example"]}]}
    return dump([play])


def readme(role):
    own = load.table(role)
    lines = [NOTE, f"# gpuops.rocm.{role}", "", *textwrap.wrap(cell(own["description"]), 120), ""]
    lines += [
        f"[The manual](../../docs/{own['manual']}) says more.",
        "",
        "## Example",
        "",
        f"```yaml\n{example(role)}```",
    ]
    lines += ["", "## Variables", *variables(own["variables"])]
    lines.append("It also takes the [shared variables](../../docs/reference.md#shared-variables).")
    if others := [f"[`{other}`](../{other}/README.md)" for other in borrowed(role)]:
        lines.append(f"It reads the variables of {', '.join(others)}.")
    return "\n".join([*lines, ""])


PAGES = {"docs/checks.md": checks, "docs/reference.md": reference}
for _role in load.ROLES:
    for _path, _make in (
        ("meta/argument_specs.yml", argument_specs),
        ("defaults/main.yml", defaults),
        ("README.md", readme),
    ):
        PAGES[f"roles/{_role}/{_path}"] = functools.partial(_make, _role)

if __name__ == "__main__":
    for page, make in PAGES.items():
        (CHECKOUT / page).write_text(make())
