"""The tests that a node takes by itself in an acceptance."""

from collections.abc import Mapping
from typing import Any

from ....module_utils._measure.vendor.guide import for_model
from ....module_utils._runner.request import Request, new_test
from ..._gate.fleet import profile
from ..._gate.request import Tests

BURN_IN_S = {"short": 600, "full": 3600}


def model_of(facts: Mapping[str, Any]) -> str | None:
    return profile.of(facts, {})["model"] if facts else None


def burn_in_seconds(settings: Mapping[str, Any]) -> int:
    return int(settings["accept_burn_in_seconds"] or BURN_IN_S[settings["accept_profile"]])


def request(settings: Mapping[str, Any], facts: Mapping[str, Any]) -> Request:
    """No test on a node with no working GPU. The quick ones come first, so that a bad node shows early."""
    tests, model, is_full = Tests(settings, facts), model_of(facts), settings["accept_profile"] == "full"
    steps = [*tests.standard(), *tests.rdma(), *tests.rccl()]
    steps += tests.burn_in(burn_in_seconds(settings), settings["validate_burn_in_part_seconds"])
    steps += [
        new_test(step.id, step.title, "vendor", {"model": model}, step.expected_s, step.timeout_s + 60)
        for step in for_model(model)
        if (step.short or is_full) and step.id not in settings["accept_skip"]
    ]
    return Request(steps=steps if tests.can_load() else [], root="/", needs_idle=True, keep_s=None)
