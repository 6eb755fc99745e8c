import functools

import pytest

from tests.sim import write_node
from tests.support.nodes import check


@pytest.fixture(scope="session")
def checked(tmp_path_factory):
    """node_check's result for a simulated node, by its faults. Do not change what it returns."""

    @functools.cache
    def result(*faults, profile="mi355x", **expect):
        return check(write_node(tmp_path_factory.mktemp("node"), profile, faults), expect=expect)

    return result
