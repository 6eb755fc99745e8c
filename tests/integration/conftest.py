"""Files run beside each other. The tests of one file share a lab, so they stay together and in order."""

import pytest

INDEPENDENT = ("test_molecule", "test_versions")
# A long file that started late would end alone, with a core idle.
LONGEST = ("test_release", "test_fabric")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: LONGEST.index(item.path.stem) if item.path.stem in LONGEST else len(LONGEST))
    for item in items:
        if item.path.parent.name == "integration" and item.path.stem not in INDEPENDENT:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
