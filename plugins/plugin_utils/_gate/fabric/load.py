"""Judge the last step of a burn-in, which loads the GPUs of all nodes and the fabric at the same time."""

from collections.abc import Iterator

from ....module_utils._base.findings import REPLACE, Finding, by_hand, fail, ok, unknown
from .rates import UNDER_LOAD
from .views import View

SUBJECT = "fabric under load"
POWER_OR_HEAT = by_hand(
    "link", "Read kernel.log and rdma.errors on the nodes that the message names, and check their power and cooling."
)
SOFTWARE = by_hand("setup", "A fault that all GPUs share comes from software. Try another ROCm or image.")


def holds_under_load(view: View) -> Iterator[Finding]:
    """A burn-in ends with up to 5 minutes of checked matrix products on every GPU, while all nodes run checked
    all-reduces.
    """
    group, seconds = view.group, view.arguments["load_seconds"]
    whole = group and group["together"]
    if not seconds or not group or not whole or whole["trouble"] or view.name not in whole["nodes"]:
        return
    run = group["loaded"]
    if not run:
        yield unknown(SUBJECT, "The nodes were not loaded together: one died, or the time ran out.")
        return
    what = f"{seconds:g} s of products and all-reduces on {len(run['nodes'])} nodes"
    least = {"least": {UNDER_LOAD: 0}}
    if run["trouble"]:
        summary = f"During {what}, the all-reduce {'gave' if run['trouble'] == 'wrong' else 'failed:'} {run['detail']}."
        yield {**fail(SUBJECT, summary, fix=POWER_OR_HEAT), **least}
    else:
        yield ok(SUBJECT, f"Every sum is right in {what}.")
    is_right = run["products"]
    if is_right and not any(right for own in is_right.values() for right in own.values()):
        yield unknown(SUBJECT, f"During {what}, every GPU gave a wrong product.", fix=SOFTWARE)
        return
    for key in (key for key, right in is_right.get(view.name, {}).items() if not right):
        yield {**fail(key, f"During {what}, it gave a wrong product.", fix=REPLACE), **least}
