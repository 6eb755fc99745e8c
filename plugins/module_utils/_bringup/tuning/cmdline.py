"""Kernel parameters: what to add to the user's, and whether a reboot is due."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from ..._catalog.host import lacking, rival
from ..._system.changes import Changes, Record, read
from .loaders import Grub, Grubby
from .targets import Targets


def converge(
    changes: Changes, root: Path, targets: Targets, record: Record, find_loader: Callable[[], Grub | Grubby | None]
) -> list[str]:
    """Set the kernel parameters, and return the reasons to reboot."""
    if not (targets.advised or targets.stated or any(map(record.get, ("added", "menu_is_stale", "waiting")))):
        return []
    running = (read(root / "proc/cmdline") or "").split()
    advised = [word for word in targets.advised if not rival(word, targets.stated)]
    loader = find_loader()
    if not loader:
        if absent := lacking([*advised, *targets.stated], running):
            changes.warnings.append(
                f"Neither GRUB nor grubby was found. Add {' '.join(absent)} to the kernel's command line yourself."
            )
        return []
    theirs = loader.user_parameters(record)
    for word in advised:
        if rival(word, [*theirs, *targets.stated]):
            changes.warnings.append(
                f"The boot loader has {rival(word, theirs)}, so AMD's {word} is not added. Take that out, or "
                f"overrule it with {word} in host_tuning_kernel_parameters."
            )
    advised = [word for word in advised if not rival(word, theirs) and word not in targets.stated]
    new = lacking(targets.stated, theirs)
    # hugepages= counts pages of the hugepagesz= before it, so those come together or not at all.
    pages = any(word.startswith("hugepages") for word in new)
    ours = lacking(advised, theirs) + [w for w in targets.stated if w in new or (pages and w.startswith("hugepages"))]
    boot_id = (read(root / "proc/sys/kernel/random/boot_id") or "").strip()
    waiting = record.get("waiting", {})
    if ours != record.get("added", []):
        dropped = [*waiting.get("dropped", []), *record.get("added", [])]
        waiting = {"boot_id": boot_id, "dropped": dropped}
        record.put(waiting=waiting)
    count = len(changes.actions)
    loader.write(changes, ours, record)
    if len(changes.actions) > count or not waiting:
        waiting = {"dropped": [], **waiting, "boot_id": boot_id}
    absent = lacking([*advised, *targets.stated], running)
    extra = [word for word in dict.fromkeys(waiting["dropped"]) if word in running and word not in theirs + ours]
    record.put(waiting=waiting if absent or extra else None)
    reasons = [f"The kernel must boot with {' '.join(absent)}."] if absent else []
    reasons += [f"The kernel must boot without {' '.join(extra)}."] if extra else []
    if reasons and waiting["boot_id"] != boot_id:  # otherwise every run would reboot it in vain
        changes.warnings.append(
            f"{' '.join(reasons)} The boot loader is set up for that, but a reboot did not help. Something else, "
            "such as a network boot, gives this node its parameters: set them there."
        )
        return []
    return reasons
