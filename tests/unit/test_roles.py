"""Every role has the same manners, and the example inventories and generated docs keep up with them."""

import configparser
import re

import pytest
import yaml
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings import shared
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load, role_spec

from tests.generate_docs import PAGES
from tests.support.ansible import CHECKOUT

ROLES = sorted(path.name for path in (CHECKOUT / "roles").iterdir())


@pytest.mark.parametrize("role", ROLES)
def test_defaults_are_those_of_the_argument_spec(role):
    spec = role_spec(role)
    assert all(name.startswith(f"{role}_") for name in spec)
    documented = {name: option["default"] for name, option in spec.items() if "default" in option}
    assert yaml.safe_load((CHECKOUT / "roles" / role / "defaults/main.yml").read_text()) == documented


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
    known = set(shared.SPEC).union(*map(role_spec, ROLES))
    variables = yaml.safe_load(path.read_text())["gpu_nodes"]["vars"]
    assert {name for name in variables if not name.startswith("ansible_")} <= known
    used = [role for role in ROLES if any(name in variables for name in role_spec(role))]
    assert (
        load(["container_engine", "container_images", *used], variables, lambda value: value)["rocm_expect"]["gpus"] > 0
    )


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_is_current(page):
    assert (CHECKOUT / "docs" / page).read_text() == PAGES[page](), "Run `make docs`."


def test_links_between_pages_lead_somewhere():
    for page in [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")]:
        targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page


def test_the_settings_that_we_ship_are_those_that_the_tests_run_with():
    def settings(name):
        parser = configparser.ConfigParser()
        parser.read(CHECKOUT / name)
        return {key: value for section in parser.values() for key, value in section.items()}

    assert settings("ansible.cfg").items() - settings("examples/ansible.cfg").items() == {
        ("collections_path", "./collections:~/.ansible/collections:/usr/share/ansible/collections")
    }


def test_no_role_of_ours_has_its_variables_checked_twice():
    """Ansible's own check is stricter about spelling than preflight, says less, and costs a task for each host."""
    for path in [
        *CHECKOUT.glob("playbooks/*.yml"),
        *CHECKOUT.glob("playbooks/tasks/*"),
        *CHECKOUT.glob("roles/*/tasks/*"),
    ]:
        after = re.findall(r"_role:\n +name: gpuops\.rocm\.\w+\n +(\w+)", path.read_text())
        assert set(after) <= {"tasks_from", "rolespec_validate"}, path
