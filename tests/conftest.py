"""Rules for every test: property tests are seeded and quick, and in CI a skip is a failure."""

import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

collect_ignore = ["opt_in"]  # these run only when they are named


def pytest_configure(config):
    """Do not repeat Ansible's packing and compiling of modules. The demo and the benchmarks take no such shortcut."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="packed-modules-")
        config.add_cleanup(folder.cleanup)
        os.environ.update(TEST_PACKED_MODULES=folder.name, TEST_BYTECODE=folder.name, LAB_SHORTCUTS="1")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _empty_ledger():
    with tempfile.TemporaryDirectory(prefix="state-") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", folder)
        yield


@pytest.fixture(autouse=True)
def own_ledger():
    """Each test starts with an empty ledger."""
    yield from _empty_ledger()


@pytest.fixture(autouse=True, scope="module")
def own_ledger_of_the_file():
    """Module-scoped fixtures run before ``own_ledger``, so each file gets an empty ledger for them too."""
    yield from _empty_ledger()


def _refuse_skip(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    """In CI pytest prints each message whole, so the end of the log would not say which test it came from."""
    yield
    for report in (*terminalreporter.stats.get("failed", ()), *terminalreporter.stats.get("error", ())):
        terminalreporter.write_line(f"Did not pass: {report.nodeid}")
