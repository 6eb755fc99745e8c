"""Every role follows the same conventions, and the example inventories and generated docs match the roles."""

import configparser
import inspect
import re

import pytest
import yaml
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.names import function
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import ROLES, load, prepare, role_spec, table

from tests.generate_docs import PAGES
from tests.support.ansible import CHECKOUT

LOOK_UP = re.compile(
    r"""raw_get|["']hostvars|variables?(\[|\.get\(|\()["'](__|\w+_(report|result)["'])|report\.json"\)\.read"""
)


def test_each_role_has_a_table_of_its_own_variables():
    assert sorted(path.name for path in (CHECKOUT / "roles").iterdir()) == ROLES
    assert [name for role in ROLES for name in role_spec(role) if not name.startswith(f"{role}_")] == []


@pytest.mark.parametrize("role", ROLES)
def test_the_example_of_a_role_is_valid(role):
    example = table(role)["example"]
    assert set(example) <= set(role_spec(role)) | set(table()["shared"])
    assert set(example) <= set(load(["container_images", role], example, lambda value: value))


@pytest.mark.parametrize("role", ROLES)
def test_a_role_checks_its_variables_first_and_keeps_its_own_private(role):
    tasks = CHECKOUT / "roles" / role / "tasks"
    first = {"ansible.builtin.import_tasks": "main.yml"}
    while "ansible.builtin.import_tasks" in first:
        first = yaml.safe_load((tasks / first["ansible.builtin.import_tasks"]).read_text())[0]
    assert role in first["gpuops.rocm.preflight"]["roles"]
    registered = re.findall(r"register: (\w+)", "".join(path.read_text() for path in tasks.iterdir()))
    assert [name for name in registered if not name.startswith((f"__{role}", f"{role}_"))] == []


@pytest.mark.parametrize("path", sorted((CHECKOUT / "inventories").glob("*.yml")), ids=lambda path: path.name)
def test_an_example_inventory_is_valid(path):
    known = prepare()
    variables = yaml.safe_load(path.read_text())["gpu_nodes"]["vars"]
    assert {name for name in variables if not name.startswith("ansible_")} <= known
    used = [role for role in ROLES if any(name in variables for name in role_spec(role))]
    assert (
        load(["container_engine", "container_images", *used], variables, lambda value: value)["rocm_expect"]["gpus"] > 0
    )


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_is_current(page):
    assert (CHECKOUT / page).read_text() == PAGES[page](), "Run `make docs`."


def test_links_between_pages_are_not_broken():
    for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("roles/*/README.md")]:
        targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text())
            assert anchor in [re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-") for words in headings], page


def test_the_example_ansible_cfg_has_our_settings_except_collections_path():
    def settings(name):
        parser = configparser.ConfigParser()
        parser.read(CHECKOUT / name)
        return {key: value for section in parser.values() for key, value in section.items()}

    assert settings("ansible.cfg").items() - settings("examples/ansible.cfg").items() == {
        ("collections_path", "./collections:~/.ansible/collections:/usr/share/ansible/collections")
    }


def test_no_playbook_or_role_disables_argument_spec_validation():
    paths = [*CHECKOUT.glob("playbooks/*.yml"), *CHECKOUT.glob("playbooks/tasks/*"), *CHECKOUT.glob("roles/*/tasks/*")]
    assert [path for path in paths if "rolespec_validate" in path.read_text()] == []


def test_no_plugin_looks_a_result_up_in_the_variables_of_a_host():
    """Results go through the store, or are passed as arguments."""
    assert [path.name for path in CHECKOUT.glob("plugins/**/*.py") if LOOK_UP.search(path.read_text())] == []


@pytest.mark.parametrize(
    "line",
    [
        'self.variables["hostvars"][host].get(name)',
        'variables["validate_report"]["directory"]',
        "task.variables.get('__repair_jobs')",
        'task.variable("__validate_level")',
        'json.loads(Path(folder, "report.json").read_bytes())',
    ],
)
def test_the_look_up_pattern_matches_each_kind_of_look_up(line):
    assert LOOK_UP.search(line)


def flow_tasks(node):
    if isinstance(node, dict):
        yield from [node["gpuops.rocm.flow"]] if "gpuops.rocm.flow" in node else flow_tasks(list(node.values()))
    elif isinstance(node, list):
        for each in node:
            yield from flow_tasks(each)


def test_each_task_of_a_flow_names_a_function_and_gives_its_arguments():
    paths = [*CHECKOUT.glob("playbooks/*.yml"), *CHECKOUT.glob("playbooks/tasks/*"), *CHECKOUT.glob("roles/*/tasks/*")]
    tasks = list(flow_tasks([yaml.safe_load(path.read_text()) for path in paths]))
    assert len(tasks) > 40
    for task in tasks:
        inspect.signature(function(task.pop("do"))).bind(None, **task)
    for name in ("validate._no_fabric", "validate.assemble", "gate.ask", ""):
        with pytest.raises(InputError, match="has no function"):
            function(name)


def test_no_role_needs_another_collection():
    """On SLES, Ansible's module `package` hands over to community.general."""
    text = "".join(path.read_text() for path in CHECKOUT.glob("roles/*/tasks/*"))
    assert re.findall(r"ansible\.builtin\.package\b|community\.\w+|ansible\.posix", text) == []


def test_site_skips_none_of_a_roles_tasks():
    """Our playbooks start these roles at apply.yml, so a task that was added beside it would never run there."""
    text = "".join((CHECKOUT / "playbooks" / name).read_text() for name in ("tasks/node.yml", "cluster.yml"))
    roles = re.findall(r"name: gpuops\.rocm\.(\w+)\n +tasks_from: apply.yml", text)
    assert len(roles) > 10
    for role in roles:
        entry = "install.yml" if role == "rccl_tests" else "main.yml"
        _check, work, *rest = yaml.safe_load((CHECKOUT / "roles" / role / "tasks" / entry).read_text())
        assert work["ansible.builtin.import_tasks"] == "apply.yml" and "when" not in work, role
        assert all(re.search(r"'(hand_over|summary)\.yml'", str(task)) for task in rest), role
