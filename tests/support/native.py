"""The native back end on a simulated node, with the stand-in ROCm."""

import functools
import uuid

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.checks.suite import suite
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native import libraries
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.request import parse
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.verify import observe
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import gather

from ..sim import files, model
from . import rocm_stand_in
from .processes import marked

KEYS = [model.address(bus) for bus in model.BUSES]


def mi300x(count, **changes):
    node = model.instinct(0x74A1, 90402, 304, 192, count=count)
    for gpu in node.gpus:
        vars(gpu).update(changes)
    return node


def observe_node(folder, node, *faults, without=(), env=None, **arguments):
    """The record of a run on a node that has these faults. It must leave no process and no file."""
    mark = uuid.uuid4().hex
    root, scratch = files.write(node, folder / mark / "node"), folder / mark / "scratch"
    scratch.mkdir()
    found = rocm_stand_in.environment(folder, *faults, root=root, without=without)
    libraries.find.cache_clear()
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in {**found, "TEST_MARK": mark, "TMPDIR": scratch, "HOME": scratch, **(env or {})}.items():
                patch.setenv(name, str(value))
            record = observe(parse(arguments, suite.ids), functools.partial(gather, str(root)))
    finally:
        libraries.find.cache_clear()
    assert (marked(mark), list(scratch.iterdir())) == ([], [])
    return record


def summary(result, check):
    return next(finding["summary"] for finding in result["findings"] if finding["check"] == check)
