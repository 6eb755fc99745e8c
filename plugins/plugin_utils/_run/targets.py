"""Which hosts a playbook may change: those that the inventory calls GPU nodes, and those that have a GPU."""

from collections.abc import Mapping
from typing import Any, TypedDict

from .store import Stage


class SetupError(TypedDict):
    task: str
    msg: str


CHOSEN: Stage[bool | None] = Stage("chosen")  # None: the host gave no answer
SETUP_ERROR: Stage[SetupError | None] = Stage("setup_error")
LAST_FAILURE: Stage[SetupError] = Stage("last_failure")  # of any task, from the callback failures

NO_GPU = "Outside the group gpu_nodes, only a host with an AMD GPU on its PCI bus is set up."
ADVICE = (
    "List your GPU nodes in the group gpu_nodes, or name them with -e rocm_hosts=PATTERN. On a host that should have "
    "GPUs, see what `lspci -d 1002:` lists."
)


def has_gpu(facts: Mapping[str, Any]) -> bool:
    """A GPU counts with no driver too, and where a job or a container hides it."""
    return bool(facts["gpus"] or facts["hidden_kfd_nodes"])
