"""Which lab is stopped when all labs together exceed the cap. tests/integration/test_lab.py has real ones."""

import pytest

from tests.lab.cap import CAP, excess


def ended(kind, **shares):
    """Shares are in hundredths of the cap."""
    labs = [{"name": name, "used": {**dict.fromkeys(CAP, 0), kind: CAP[kind] * n // 100}} for name, n in shares.items()]
    return [name for name in shares if excess(name, labs, CAP)]


@pytest.mark.parametrize("kind", CAP)
def test_only_the_largest_lab_is_stopped_and_only_above_the_cap(kind):
    assert ended(kind, a=30, b=40, c=30) == []
    assert ended(kind, a=30, b=41, c=30) == ["b"]
    assert len(ended(kind, a=60, b=60)) == 1
