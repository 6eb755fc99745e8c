"""An agent's hold on its node's torch program."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import io
import json
import pkgutil
import zipfile
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .. import _containers
from .._kernels.program.keeper import MARK
from . import children
from .wire import Message

if TYPE_CHECKING:  # Ansible ships only what it sees imported, and these need torch
    from . import program  # noqa: F401

_FILES = ("_fabric/program", *(f"_kernels/program/{name}" for name in ("choice", "device", "keeper", "workers")))
_BOOT = """# gpuops-fabric
import base64, gc, json, sys, tempfile
gc.disable()
archive, plan = json.loads(sys.stdin.buffer.readline())
source = tempfile.TemporaryFile(buffering=0)
source.write(base64.b64decode(archive))
sys.path = [f"/proc/self/fd/{source.fileno()}", *filter(None, sys.path)]
from gpuops_fabric._fabric.program import main
main(plan)
"""


def pack() -> str:
    """The program as a zip archive. Call this while the module's own files still exist."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for folder in ("", "_fabric/", "_kernels/", "_kernels/program/"):
            files.writestr(f"gpuops_fabric/{folder}__init__.py", "")
        for path in _FILES:
            folder, _slash, name = path.rpartition("/")
            package = f"{str(__package__).rpartition('.')[0]}.{folder.replace('/', '.')}"
            files.writestr(f"gpuops_fabric/{path}.py", pkgutil.get_data(package, f"{name}.py") or b"")
    return base64.b64encode(archive.getvalue()).decode()


class Bench:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        self._answers: dict[int, asyncio.Future[Message]] = {0: asyncio.get_running_loop().create_future()}
        self._orders: asyncio.StreamWriter | None = None
        self._ending: str | None = None

    async def keep(self) -> None:
        """Run the program until it ends or this is cancelled."""
        settings = self.settings
        try:
            engine = None
            if settings["image"]:
                engine = await children.aside(_containers.find_engine, settings["engine"], settings["image"])
            place = children.Place(settings["env"], settings["image"], engine)
            async with children.running(place, [settings["python"] or "python3", "-c", _BOOT], True) as child:
                if not child.process.stdout:
                    raise AssertionError
                self._orders = child.process.stdin
                self._order([settings["archive"], settings["plan"]])
                async for line in child.process.stdout:
                    if line.startswith(MARK.encode()):
                        answer = json.loads(line[len(MARK) :])
                        self._settle(answer.pop("id"), answer)
                self._ending = f"its torch program ended: {child.last_words()}"
        except (OSError, ValueError, _containers.UnavailableError) as error:
            self._ending = f"its torch program could not run: {error}"
        for number in self._answers:
            self._settle(number, {"trouble": self._ending, "gone": True})

    def _settle(self, number: int, answer: Message) -> None:
        if not self._answers[number].done():
            self._answers[number].set_result(answer)

    def _order(self, order: Any) -> None:
        if not self._orders:
            raise AssertionError
        with contextlib.suppress(OSError):
            self._orders.write(json.dumps(order).encode() + b"\n")

    async def ready(self) -> Message:
        """``kind``, ``ranks``, ``on_cpu`` and the ``store``'s port; or ``trouble``."""
        return await asyncio.shield(self._answers[0])

    async def reduce(self, order: Mapping[str, Any]) -> Message:
        if self._ending:
            return {"trouble": self._ending, "gone": True}
        number = len(self._answers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        self._order({**order, "id": number})
        try:
            return await self._answers[number]
        except asyncio.CancelledError:
            if number == len(self._answers) - 1:
                self._order({})
            raise
