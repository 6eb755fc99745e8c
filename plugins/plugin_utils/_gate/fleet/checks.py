"""All checks across nodes."""

# pylint: disable=unused-import
# Importing a file of checks adds them to the suite, in this order.
from . import drift, losses, speed, vote  # noqa: F401  # isort: skip
from .fleet import Fleet, Member, Past, suite

__all__ = ["Fleet", "Member", "Past", "suite"]
