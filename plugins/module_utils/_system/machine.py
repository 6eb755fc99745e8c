"""Let a role read the same facts as the checks, with the same deadline."""

from pathlib import Path
from typing import Callable, TypeVar

from .._node.probe import bundle
from .._node.probe.snapshot import Snapshot
from .._node.probe.take import take
from .changes import SetupError

T = TypeVar("T")


def ask(root: Path, questions: Callable[[Snapshot], T]) -> T:
    if bundle.is_unpacked(str(root)):
        raise SetupError(f"rocm_root is {root}, which is a support bundle. A role needs the node itself.")
    snapshot = take(str(root), questions)
    if snapshot.stalled():
        raise SetupError(
            f"The node gave no answer in time to `{snapshot.stalled()[0]}`, so nothing was changed. "
            "Validate it to see what hangs."
        )
    return questions(snapshot)
