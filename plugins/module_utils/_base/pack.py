"""Pack one of our modules with all that it imports, so that it can run with no Ansible.

Pack before the Ansible module exits: afterwards Ansible deletes the archive that the sources are read from.
"""

from __future__ import annotations

import contextlib
import io
import marshal
import os
import re
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

PACKAGE = "gpuops_node"  # what module_utils is called in packed code
_ROOT_NAME = __name__.rsplit(".", 2)[0]
_ROOT_FOLDER = os.path.dirname(os.path.dirname(__file__))
# Each run of the kernels packs them, and parsing their files would take far longer than this pattern.
_RELATIVE_IMPORT = re.compile(r"\n *from (\.+)([\w.]*) import (\([^)]*\)|.*)")
_UNCHECKED = (1).to_bytes(4, "little") + bytes(8)  # the rest of a .pyc's header: never compare it with its source


def packed_name(module: ModuleType) -> str:
    """The name under which packed code imports a module of module_utils."""
    return PACKAGE + module.__name__.removeprefix(_ROOT_NAME)


def sources(entry: ModuleType) -> dict[str, str]:
    """The text of ``entry`` and of all that it imports, by path. ``__main__.py`` exits with ``entry.main()``.

    Imports inside functions and under ``TYPE_CHECKING`` count too.
    """
    name = packed_name(entry)
    found = {"__main__.py": f"import sys\nfrom {name} import main\nsys.exit(main())\n"}
    tried, todo = set(), [name.replace(".", "/") + ".py"]
    while todo:
        path = todo.pop()
        if path not in tried and (text := _read(path)) is not None:
            found[path] = text
            todo += imported_paths(path, text)
        tried.add(path)
    for path in list(found):
        while path := os.path.dirname(path):
            found[f"{path}/__init__.py"] = ""
    return dict(sorted(found.items()))


def imported_paths(path: str, text: str) -> Iterator[str]:
    """The files that a file's relative imports can mean. An imported name may be a module, or only a name in one."""
    for dots, module, names in _RELATIVE_IMPORT.findall(f"\n{text}"):
        base = "/".join([*path.split("/")[: -len(dots)], *filter(None, module.split("."))])
        yield f"{base}.py"
        for name in re.findall(r"(\w+)(?: as \w+)?", re.sub(r"#.*", "", names)):
            yield f"{base}/{name}.py"


def archive(files: Mapping[str, str], *, compiled: bool = False, header: bytes = b"") -> bytes:
    """A zip file that ``python FILE`` runs. The same files give the same bytes.

    ``compiled`` adds bytecode, which saves most of the time of a short run. Another Python version ignores it, and
    uses the source. ``header`` comes before the archive, and may be a ``#!`` line.
    """
    import importlib.util  # these two are slow to import, and the kernels need no archive
    import zipfile

    data = io.BytesIO()
    data.write(header)
    with zipfile.ZipFile(data, "w") as packed:
        for path, text in files.items():
            packed.writestr(zipfile.ZipInfo(path), text, zipfile.ZIP_DEFLATED)
            if compiled:
                code = marshal.dumps(compile(text, path, "exec", dont_inherit=True))
                packed.writestr(zipfile.ZipInfo(f"{path}c"), importlib.util.MAGIC_NUMBER + _UNCHECKED + code)
    return data.getvalue()


def _read(path: str) -> str | None:
    """A source file's text, from a folder, Ansible's archive or one of ours. None if the file is missing."""
    loader: Any = __spec__.loader
    with contextlib.suppress(OSError):
        if (data := loader.get_data(_ROOT_FOLDER + path.removeprefix(PACKAGE))) is not None:
            return str(data, "utf-8")
    return None
