"""Compare one GPU's results with those of the node's other GPUs of the same model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence, Set
from typing import Optional

Digests = Set[Optional[str]]  # all that one GPU gave for the same work; None is a result that did not repeat


def is_steady(digests: Digests) -> bool:
    return len(digests) == 1 and None not in digests


class Vote:
    """Only a GPU that always gave the same digest has a vote, but a majority must be more than half of all GPUs."""

    def __init__(self, own: Digests, others: Sequence[Digests]) -> None:
        votes = Counter(digest for each in others if is_steady(each) for digest in each)
        half = (len(others) + 1) / 2
        self.usual, self.count = votes.most_common(1)[0] if votes else (None, 0)  # among the others
        self.differs = bool(votes) and own != {self.usual}
        self.is_outvoted = self.differs and self.count > max(1, half)
        self.is_in_majority = is_steady(own) and 1 + sum(votes[digest] for digest in own) > half
