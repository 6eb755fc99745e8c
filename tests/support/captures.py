"""Captures from real machines. They are kept beside the checkout, and never committed."""

import tarfile
from pathlib import Path

import pytest

CAPTURES = Path(__file__).resolve().parents[3] / "shared" / "captures"


def field_case(name):
    """The path of an excerpt from a public bug report. These are kept beside the captures."""
    return capture("MANIFEST.tsv").parents[1] / "field-cases" / name


def capture(name):
    """The path of a capture. Call it inside a test, which is skipped where the captures are absent."""
    if not CAPTURES.is_dir():
        pytest.skip("the real captures are not in ../shared/captures")
    return CAPTURES / name


def unpack(name, dest):
    """Unpack ``sysfs/NAME.tar.xz`` so that ``dest`` is a node's root."""
    with tarfile.open(capture(f"sysfs/{name}.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(dest)
    return dest
