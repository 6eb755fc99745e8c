"""All checks across nodes."""

# pylint: disable=unused-import
# Importing a file of checks adds them to the suite.
from . import cabling, drift, losses, speed, vote  # noqa: F401  # isort: skip
from .fleet import Fleet, Member, Past, suite

# so that the order does not depend on which file was imported first
suite.rules.sort(key=lambda rule: rule[1].__module__)
__all__ = ["Fleet", "Member", "Past", "suite"]
