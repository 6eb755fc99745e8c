"""A request: the tests that a node is to run, in order."""

from __future__ import annotations

from typing import Any, TypedDict

LEVELS = ("quick", "standard", "burn_in")
FULL = "full"  # above those: the steps of AMD's guide that only the full profile of `accept` takes
READ, AGAIN, SWEEP, FABRIC = "read", "kernels_again", "sweep", "fabric"  # the ids of four results
FURTHER = (AGAIN, SWEEP)  # extra runs of the kernels, in addition to the level's own


class Test(TypedDict):
    id: str
    title: str
    kind: str  # kernels, rdma, rccl or vendor. The controller runs the kind fabric itself.
    arguments: dict[str, Any]
    expected_s: float
    most_s: float
    after: str | None  # a test that must have passed


class Request(TypedDict, total=False):
    """Only a detached run reads the keys after ``root``."""

    steps: list[Test]
    root: str  # as rocm_root
    needs_idle: bool  # pause while a job uses the node
    keep_s: float | None  # how long an unfinished run may still be resumed


def new_test(
    test_id: str,
    title: str,
    kind: str,
    arguments: dict[str, Any],
    expected_s: float = 0,
    most_s: float = 0,
    after: str | None = None,
) -> Test:
    return Test(
        id=test_id, title=title, kind=kind, arguments=arguments, expected_s=expected_s, most_s=most_s, after=after
    )


def rank(level: str) -> int:
    return (*LEVELS, FULL).index(level)


KERNELS = new_test("kernels", "our kernels", "kernels", {})
ACROSS_NODES = new_test(FABRIC, "the tests across nodes", FABRIC, {})
