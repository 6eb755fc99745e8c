"""A GPU should be as fast as similar GPUs, and as fast as it used to be."""

from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

from ....module_utils._base.findings import Finding, Fix, by_accepting, by_hand, fail, ok, unknown, warn
from ....module_utils._measure.kernels.checks.gpu import SLOW
from . import figures
from . import usual as usual_figures
from .figures import Figure
from .fleet import Fleet, Member, check, on

FEWEST = 3  # two figures cannot show which one is the outlier
DEVIATIONS = 5
MAD_TO_DEVIATION = 1.4826
MOST_MARGIN = 0.3  # however widely the others scatter, a figure this far down is slow


class Comparison(NamedTuple):
    member: Member
    figure: Figure
    usual: float
    floor: float

    @property
    def is_low(self) -> bool:
        return self.figure.value < self.floor


def with_the_fleet(fleet: Fleet) -> Iterator[Comparison]:
    groups: dict[tuple[str, ...], list[tuple[Member, Figure]]] = {}
    for member in fleet.everyone:
        if speeds := member.profile["speeds"]:
            for figure in member.figures:
                groups.setdefault((figure.name, figure.hardware, speeds["software"]), []).append((member, figure))
    for group in groups.values():
        if len(group) >= FEWEST:
            usual = median(figure.value for _member, figure in group)
            scatter = DEVIATIONS * MAD_TO_DEVIATION * median(abs(figure.value - usual) for _member, figure in group)
            margin = max(group[0][1].margin, min(MOST_MARGIN, scatter / usual))
            floor = usual * (1 - margin)
            yield from (Comparison(member, figure, usual, floor) for member, figure in group if member.facts)


def with_the_baseline(fleet: Fleet) -> Iterator[Comparison]:
    """Compare each figure with validate_baseline or, without one, with the node's usual figures in the ledger."""
    for member in fleet.members:
        speeds, stored = member.profile["speeds"], (member.baseline or {}).get("figures", {})
        for figure in member.figures if stored or member.past.usual else ():
            old = stored.get(figure.key, {})
            value = old["value"] if old.get("hardware") == figure.hardware else None
            if value := value or (speeds and usual_figures.of(member.past.usual, figure, speeds["software"])):
                yield Comparison(member, figure, value, value * (1 - figure.margin))


def suspects(fleet: Fleet) -> list[str]:
    """The hosts with a low figure, which are measured again before they are judged."""
    comparisons = [*with_the_fleet(fleet), *with_the_baseline(fleet)]
    return list(dict.fromkeys(comparison.member.name for comparison in comparisons if comparison.is_low))


def _judge(comparisons: Iterable[Comparison], against: str, fix: Fix, can_fail: bool) -> Iterator[Finding]:
    compared: dict[str, Member] = {}
    slow = set()
    for comparison in comparisons:
        member, figure, usual, _floor = comparison
        compared[member.name] = member
        if not comparison.is_low:
            continue
        slow.add(member.name)
        subject = None if figure.subject == figures.NODE else figure.subject
        summary = f"{figure}, {1 - figure.value / usual:.0%} below {against} of {usual:g}"
        if figure.key not in {each.key for each in figures.of(member.measurements.get("kernels_again"))}:
            yield on(member, unknown(subject, f"{summary}, and could not be measured again.", expected=usual))
        else:
            judge = fail if can_fail and figure.value < usual * (1 - 2 * figure.margin) else warn
            yield on(member, judge(subject, f"{summary}, in two runs.", fix=fix, observed=figure.value, expected=usual))
    yield from (
        on(member, ok(None, f"No figure is below {against}.")) for name, member in compared.items() if name not in slow
    )


@check("fleet.outlier")
def as_fast_as_the_others(fleet: Fleet) -> Iterator[Finding]:
    """No speed is far below the median of three or more similar GPUs, in two measurements.

    The margin is five robust deviations (from the median absolute deviation), and at most 30%. It is at least 10% for
    products and memory, 15% for the all-reduce and 30% for the host link. A speed outside the margin warns. A speed
    below twice the smallest margin fails.
    """
    yield from _judge(with_the_fleet(fleet), "the fleet's median", SLOW, can_fail=True)


@check("fleet.regression")
def as_fast_as_before(fleet: Fleet) -> Iterator[Finding]:
    """No speed has dropped below the node's own baseline by those margins, in two measurements. A drop warns.

    The baseline is `validate_baseline`, or else the median of the node's first three to five runs in the ledger.
    """
    comparisons = list(with_the_baseline(fleet))
    fix = by_accepting(
        "setup",
        "Its new speeds are right",
        "Look for what changed since: driver, firmware, image, power cap, cooling. To accept it, save a new baseline "
        "or, with none:",
    )
    yield from _judge(comparisons, "its baseline", fix, can_fail=False)
    compared = {comparison.member.name for comparison in comparisons}
    for member in fleet.members:
        if member.baseline is not None and member.name not in compared and member.figures:
            fix = by_hand("setup", "Run once with validate_save_baseline=true.")
            yield on(member, unknown(None, "The baseline has no figures for this node's GPUs and back end.", fix=fix))
