"""A node's usual figures: the median of its first runs, which a slow decline cannot drag along."""

from collections.abc import Iterable
from statistics import median

from .figures import Figure

FEWEST_RUNS, MOST_RUNS = 3, 5
MOST_SOFTWARE_VERSIONS = 3
# By software, hardware and key: the values so far, and in the end only their median.
Usual = dict[str, dict[str, dict[str, float | list[float]]]]


def learn(usual: Usual, figures: Iterable[Figure], software: str) -> None:
    own = usual[software] = usual.pop(software, {})
    for old in list(usual)[:-MOST_SOFTWARE_VERSIONS]:
        del usual[old]
    for figure in figures:
        known = own.setdefault(figure.hardware, {})
        values = known.setdefault(figure.key, [])
        if isinstance(values, list) and (
            len(values) < FEWEST_RUNS or figure.value >= median(values) * (1 - figure.margin)
        ):
            values.append(figure.value)
            known[figure.key] = values if len(values) < MOST_RUNS else median(values)


def of(usual: Usual, figure: Figure, software: str) -> float | None:
    values = usual.get(software, {}).get(figure.hardware, {}).get(figure.key)
    if isinstance(values, list):
        return median(values) if len(values) >= FEWEST_RUNS else None
    return values


def forget(usual: Usual, subject: str) -> None:
    for known in (known for own in usual.values() for known in own.values()):
        for key in [key for key in known if key.startswith(subject)]:
            del known[key]
