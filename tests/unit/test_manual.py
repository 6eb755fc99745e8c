"""The manual's commands and variables exist, and the README leads to every page."""

import re

import pytest
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import prepare

from tests.support.ansible import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# A user's own playbook, and the one that contributors run in a clone.
NOT_OURS = {"my-job.yml", "playbooks/NAME.yml"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_one_form_and_name_real_playbooks_and_variables(page):
    text = page.read_text()
    playbooks = {f"gpuops.rocm.{path.stem}" for path in CHECKOUT.glob("playbooks/*.yml")}
    assert set(re.findall(r"ansible-playbook ([\w.][\w./-]*)", text)) - playbooks - NOT_OURS == set()
    assert {name for name in re.findall(r"-e '?(\w+)=", text) if not name.startswith("ansible_")} - prepare() == set()


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", PAGES[0].read_text()))
    assert {str(page.relative_to(CHECKOUT)) for page in PAGES[1:]} - linked == set()
