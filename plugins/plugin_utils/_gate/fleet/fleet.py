"""What the checks across nodes judge, and their suite."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ....module_utils._base.findings import Finding, Suite
from .figures import Figure
from .profile import Profile
from .usual import Usual


class Past(NamedTuple):
    """What the ledger knows of a node itself."""

    had: Mapping[str, list[str]] = {}  # the names of its GPUs and ports
    accepted: Mapping[str, int] = {}  # the counts of GPUs and ports that a user has accepted
    usual: Usual = {}  # noqa: RUF012


class Member(NamedTuple):
    name: str
    profile: Profile
    expect: Mapping[str, Any]
    facts: Mapping[str, Any] = {}  # none for a peer that only the ledger has
    measurements: Mapping[str, Any] = {}
    clock_offset_s: tuple[float, float] | None = None  # the bounds of how far it is ahead of the controller
    baseline: Mapping[str, Any] | None = None  # its entry; empty where the baseline has none
    past: Past = Past()

    @property
    def figures(self) -> list[Figure]:
        return [Figure(*fields) for fields in self.profile["speeds"]["figures"]] if self.profile["speeds"] else []


class Fleet:
    """The hosts that were reached, which are judged, and the peers outside this run, which are only compared with."""

    def __init__(self, members: list[Member], peers: Sequence[Member] = ()) -> None:
        self.members, self.everyone = members, [*members, *peers]
        by_model: dict[str | None, list[Member]] = {}
        for member in self.everyone:
            by_model.setdefault(member.profile["model"], []).append(member)
        # Nodes are "similar" if they have the same GPU model.
        self.groups = [group for model, group in by_model.items() if model and len(group) > 1]


suite: Suite[Fleet] = Suite()
check = suite.check


def on(member: Member, finding: Finding) -> Finding:
    """The finding, assigned to this host."""
    return {**finding, "host": member.name, "subject": finding["subject"] or member.name}
