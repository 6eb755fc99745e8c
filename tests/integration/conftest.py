"""Files run beside each other. The tests of one file share a lab, so they stay together and in order."""

import pytest

INDEPENDENT = ("test_molecule", "test_versions")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "integration" and item.path.stem not in INDEPENDENT:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
