"""The paths that docs/files.md lists."""

import re

from .ansible import CHECKOUT


def paths():
    """The paths in the tables' first column. A word in angle brackets stands for any name, and becomes `*`."""
    cells = re.findall(r"(?m)^\| (`.*?) \|", (CHECKOUT / "docs/files.md").read_text())
    return {re.sub(r"<\w+>", "*", path) for cell in cells for path in re.findall(r"`([^`]+)`", cell)}
