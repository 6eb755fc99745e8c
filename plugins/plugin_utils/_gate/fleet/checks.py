"""All checks across nodes."""

# pylint: disable=unused-import
# Importing a file of checks adds them to the suite.
from . import cabling, drift, losses, speed, vote  # noqa: F401  # isort: skip
from .fleet import Fleet, Member, Past, suite

suite.rules.sort(key=lambda rule: rule[1].__module__)  # whichever was imported first
__all__ = ["Fleet", "Member", "Past", "suite"]
