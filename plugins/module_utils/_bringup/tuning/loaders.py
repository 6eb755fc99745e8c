"""Boot loaders. Each class reads the user's kernel parameters, and stores ours beside them."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..._base import files, process
from ..._catalog.host import lacking
from ..._system.changes import HEADER, Changes, Record, SetupError, complaint, output, read

MKCONFIG_S = 600  # os-prober visits every disk
MARK = " # Written by gpuops.rocm, which will undo edits."


def _key(word: str) -> str:
    return word.partition("=")[0]


class Grub:
    """GRUB: a drop-in file where grub-mkconfig reads them, as on Debian and Ubuntu, or else a line in its settings."""

    def __init__(self, program: str, menu: Path, settings: Path = Path("/etc/default/grub")) -> None:
        self._program, self._menu, self._settings = program, menu, settings
        self._folder = settings.with_name("grub.d") if "default/grub.d" in (read(program) or "") else None
        self._file = self._folder / "zz-gpuops-rocm.cfg" if self._folder else settings
        self._own = settings.read_bytes() if settings.exists() else b""
        self._own = re.sub(rb"(?m)^.*" + re.escape(MARK.encode()) + rb"\n", b"", self._own)
        others = sorted(set(self._folder.glob("*.cfg")) - {self._file}) if self._folder else []
        script = b"\n".join([self._own, *(path.read_bytes() for path in others)])
        show = b'\nprintf "\\n%s" "$(echo $GRUB_CMDLINE_LINUX)" "$(echo $GRUB_CMDLINE_LINUX_DEFAULT)"\n'
        result = process.run(["sh", "-f"], 60, stdin=script + show)
        if result.rc != 0:
            raise SetupError(f"{settings} or a file in grub.d has an error. Repair it: {complaint(result)}")
        self._always, self._default = (line.split() for line in result.stdout.split("\n")[-2:])

    def user_parameters(self, record: Record) -> list[str]:
        return self._always + self._default

    def write(self, changes: Changes, ours: Sequence[str], record: Record) -> None:
        # Where a parameter is given twice the last counts, and _DEFAULT comes last.
        late = any(_key(word) in map(_key, self._default) for word in ours)
        variable = "GRUB_CMDLINE_LINUX_DEFAULT" if late else "GRUB_CMDLINE_LINUX"
        line = f'{variable}="${variable} {" ".join(ours)}"' if ours else ""
        if list(ours) != record.get("added", []):
            record.put(added=list(ours), menu_is_stale=True)
        self._store(changes, line)
        if record.get("menu_is_stale") or lacking(ours, _first_entry(self._menu)):
            if changes.record(f"generate {self._menu}"):
                self._generate(ours)
            record.put(menu_is_stale=False)

    def _store(self, changes: Changes, line: str) -> None:
        if self._folder and line:
            changes.write(self._file, f"{HEADER}{line}\n")
        elif self._folder:
            changes.remove(self._file)
        else:
            newline = b"\n" if self._own and not self._own.endswith(b"\n") else b""
            ours = newline + f"{line}{MARK}\n".encode() if line else b""
            old = self._file.read_bytes() if self._file.exists() else b""
            # The diff leaves out the user's own parameters, which can hold secrets.
            shown = "".join(re.findall(rf"(?m)^.*{re.escape(MARK)}\n", old.decode(errors="replace")))
            diff = (str(self._file), shown, ours.decode())
            if old != self._own + ours and changes.record(f"write {self._file}", diff):
                files.write(self._file, self._own + ours)

    def _generate(self, ours: Sequence[str]) -> None:
        """Generate the menu in a draft file first. update-grub overwrites it, and leaves half a menu on a full disk."""
        draft = self._menu.with_name("gpuops-draft.cfg")
        try:
            output([self._program, "-o", str(draft)], MKCONFIG_S)
            entry = _first_entry(draft)
            if not entry or lacking(ours, entry):
                lost = f"leaves out {' '.join(lacking(ours, entry))}" if entry else "finds no kernel"
                raise SetupError(
                    f"{self._program} {lost}, so {self._menu} is as it was. Look for a file that overrides "
                    f"{self._file}, or add kernel_parameters to host_tuning_skip."
                )
            files.write(self._menu, draft.read_bytes())
        finally:
            for path in (draft, f"{draft}.new"):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)


def _first_entry(menu: Path) -> list[str]:
    found = re.search(r"(?m)^[ \t]*linux(?:efi|16)?[ \t]+(.*)", menu.read_text(errors="replace"))
    return found[1].split() if found else []


class Grubby:
    """The RHEL family's tool. Adding ``pci=a`` drops every other ``pci=``, so the user's are passed again each time."""

    def __init__(self) -> None:
        self._entries = self._read("ALL")
        self._default = next(iter(self._read("DEFAULT").values()), [])

    @staticmethod
    def _read(which: str) -> dict[str, list[str]]:
        found = re.findall(r'(?ms)^index=(\d+)$.*?^args="(.*?)"$', output(["grubby", f"--info={which}"]))
        return {index: arguments.split() for index, arguments in found}

    def user_parameters(self, record: Record) -> list[str]:
        return _without(self._default, record.get("added", []))

    def write(self, changes: Changes, ours: Sequence[str], record: Record) -> None:
        added = record.get("added", [])
        keys = list(dict.fromkeys(map(_key, [*added, *ours])))

        def alike(words: Sequence[str]) -> list[str]:
            return [word for word in words if _key(word) in keys]

        def wanted(words: Sequence[str]) -> list[str]:
            return _without(alike(words), added) + list(ours)

        def update(which: str, words: list[str]) -> None:
            argv = ["grubby", f"--update-kernel={which}", f"--remove-args={' '.join(keys)}"]
            entries = "every boot entry" if which == "ALL" else f"the boot entry {which}"
            action = f"give {entries} {' '.join(words)}" if words else f"take {' '.join(added)} out of {entries}"
            changes.run(action, [*argv, f"--args={' '.join(words)}"] if words else argv, MKCONFIG_S)

        if any(alike(words) != wanted(words) for words in self._entries.values()):
            record.put(added=added + [word for word in ours if word not in added + self._default])
            update("ALL", wanted(self._default))  # only ALL reaches kernels that are installed later
            for index, words in self._entries.items():
                if wanted(words) != wanted(self._default):
                    update(index, wanted(words))
        record.put(added=list(ours))


def _without(words: Sequence[str], added: Sequence[str]) -> list[str]:
    """An entry's parameters without ours. Of duplicates, the last is ours."""
    left = list(reversed(words))
    for word in added:
        if word in left:
            left.remove(word)
    return left[::-1]


def find() -> Grub | Grubby | None:
    if shutil.which("grubby") and any(Path("/boot/loader/entries").glob("*.conf")):
        return Grubby()
    for name in ("grub", "grub2"):
        program, menu = shutil.which(f"{name}-mkconfig"), Path("/boot", name, "grub.cfg")
        if program and menu.exists() and _first_entry(menu):
            return Grub(program, menu)
    return None
