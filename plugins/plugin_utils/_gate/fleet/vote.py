"""Similar GPUs should compute the same bits."""

from collections import Counter
from collections.abc import Iterator

from ....module_utils._base.findings import REPLACE, Finding, by_hand, fail, warn
from .fleet import Fleet, Member, check, on

SOFTWARE = by_hand(
    "setup", "Compare its BLAS libraries and environment with the others'. If they are the same, drain the node."
)


@check("compute.exact")
def outvoted(fleet: Fleet) -> Iterator[Finding]:
    """A dense product from a fixed seed is the same, bit for bit, on all similar GPUs with the same software.

    A GPU that differs from the fleet's majority fails. If all GPUs of one node differ in the same way, software is the
    likelier cause, so that warns. So does a vote with no majority.
    """
    groups: dict[tuple[str | None, ...], list[tuple[Member, str, str]]] = {}
    for member in fleet.everyone:
        if speeds := member.profile["speeds"]:
            for bdf, (hardware, digest) in speeds["digests"].items():
                kind = (hardware, speeds["software"], member.profile["traits"]["ROCm version"])
                groups.setdefault(kind, []).append((member, bdf, digest))
    for group in groups.values():
        per_node = Counter(member.name for member, _bdf, _digest in group)
        if len(per_node) > 1:
            yield from _count(group, per_node)


def _count(group: list[tuple[Member, str, str]], per_node: Counter[str]) -> Iterator[Finding]:
    usual, votes = Counter(digest for _member, _bdf, digest in group).most_common(1)[0]
    alike = Counter((member.name, digest) for member, _bdf, digest in group)
    for member, bdf, digest in group:
        if 2 * votes <= len(group):
            summary = "Similar GPUs give different dense products, and no result has a majority."
            yield on(
                member,
                warn(bdf, summary, fix=by_hand("setup", "Validate more similar nodes together."), observed=digest),
            )
        elif digest != usual:
            summary = (
                f"The dense product of {bdf} differs from the one on which {votes} similar GPUs of the fleet agree."
            )
            if alike[member.name, digest] == per_node[member.name] > 1:
                yield on(member, warn(bdf, summary, fix=SOFTWARE, observed=digest, expected=usual))
            else:
                yield on(member, fail(bdf, summary, fix=REPLACE, observed=digest, expected=usual))
