"""Keep compute off the GPUs that drive a desktop, by ROCR_VISIBLE_DEVICES in every login."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._base import files
from .._base.errors import InputError
from .._catalog.gpus import VISIBILITY
from .._node.facts import cards as card_facts
from .._node.facts import gpus as gpu_facts
from .._node.facts.cards import Card
from .._node.facts.pci import BDF
from .._system import machine
from .._system.changes import Changes, SetupError

MARK = b"# The next line is written by gpuops.rocm (gpu_isolation), which will undo edits.\n"
OURS = re.compile(re.escape(MARK) + rb"ROCR_VISIBLE_DEVICES=.*\n?")


def read_gpus(given: Sequence[Any], name: str) -> list[str]:
    words = [str(word).strip().lower() for word in given]
    if words in (["auto"], ["all"]):
        return words
    addresses = [f"0000:{word}" if word.count(":") == 1 else word for word in words]
    if not addresses or not all(re.fullmatch(BDF, address) for address in addresses):
        raise InputError(
            f'{name} is {list(given)!r}. Give auto, all, or bus addresses in quotes, such as ["0000:06:00.0"]. '
            "`lspci -D -d 1002:` lists them."
        )
    return list(dict.fromkeys(addresses))


def converge(changes: Changes, gpus: list[str], root: str, state: str = "present") -> dict[str, Any]:
    # pam_env has no drop-in folder, and only this file reaches desktops, SSH commands and sudo alike.
    path = Path(root, "etc/environment")
    asked = read_gpus(gpus, "gpus") if state == "present" else ["all"]
    if asked == ["all"]:
        changes.cut(path, OURS)
        return {"visible": None}
    old = path.read_bytes() if path.exists() else b""
    theirs = OURS.sub(b"", old)
    found, cards = machine.ask(Path(root), lambda node: (gpu_facts.read(node, False).counted, card_facts.read(node)))
    if found and not cards:
        changes.warnings.append("The amdgpu driver is not loaded, so no GPU was isolated. Run again once it is.")
        return {"visible": None}
    chosen = _choose(asked, [card for card in cards if card.bdf in {gpu.bdf for gpu in found}])
    for name in VISIBILITY:
        if re.search(rf"\b{name}=".encode(), re.sub(rb"#.*", b"", theirs)):
            raise SetupError(f"{path} already sets {name}. Remove that line, or leave gpu_isolation_gpus unset.")
    uuids = [card.uuid for card in cards]
    # A UUID stays valid when cards are moved or added. Not every card has a unique one.
    value = ",".join(card.uuid if card.uuid and uuids.count(card.uuid) == 1 else str(card.ordinal) for card in chosen)
    ours = MARK + f"{VISIBILITY[0]}={value}\n".encode()
    newline = b"\n" if theirs and not theirs.endswith(b"\n") else b""
    _write(changes, path, old, old if ours in old else theirs + newline + ours)
    minors = [part.render_minor for card in chosen for gpu in found if gpu.bdf == card.bdf for part in gpu.partitions]
    return {"visible": value, "devices": [f"/dev/dri/renderD{minor}" for minor in minors]}


def _choose(asked: list[str], cards: list[Card]) -> list[Card]:
    by_address = {card.bdf: card for card in cards}
    if not cards:
        raise SetupError("The node has no AMD GPU to compute on. Leave gpu_isolation_gpus unset for it.")
    if asked == ["auto"]:
        # If every card drives a screen, use them all. Integrated graphics are still left out.
        return [card for card in cards if not card.display] or cards
    for address in asked:
        if address not in by_address:
            raise SetupError(f"gpu_isolation_gpus names {address}, and the node's GPUs are {', '.join(by_address)}.")
    return [by_address[address] for address in asked]


def _write(changes: Changes, path: Path, old: bytes, new: bytes) -> None:
    """Write the file. The diff shows only our lines, since the others may hold a proxy's password."""
    before, after = (b"".join(OURS.findall(text)).decode(errors="replace") for text in (old, new))
    if new != old and changes.record(f"write {path}", (str(path), before, after)):
        files.write(path, new)
