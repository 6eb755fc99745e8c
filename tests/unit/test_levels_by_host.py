"""Hosts of one run may have different levels."""

import time

from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import ok
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import health
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.assemble import assemble

from tests.support.fleet import host_run, settings


def test_only_the_host_that_ran_a_burn_in_has_its_burn_in_fault_cleared(checked):
    stages = {"node": checked(), "kernels": {"findings": [{**ok(None, "Exact."), "check": "compute.exact"}]}}
    runs = [host_run(level, settings(rocm_level=level), stages) for level in ("burn_in", "standard")]
    report = assemble(runs, time.time())
    cleared = {name: health.of(host)["cleared"] for name, host in report["hosts"].items()}
    assert [name for name in cleared if "compute.exact@burn_in" in cleared[name]] == ["burn_in"]
    assert report["level"] == "standard"
