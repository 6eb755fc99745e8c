"""Make one ROCm the default, and offer the others through `module load`."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from .._base import process
from .._system.changes import HEADER, Changes, output, read
from .._system.packages import Packages, System

PROFILE = "/etc/profile.d/zz-gpuops-rocm.sh"  # after the module systems' own, which set MODULEPATH only if it is empty
LINKER = "/etc/ld.so.conf.d/00-gpuops-rocm.conf"  # the first folder that has a library wins
MODULES = Path("/etc/modulefiles")
ALTERNATIVES = Path("/etc/alternatives")
PREFIX = r"/opt/rocm(?:-|/core-)\d[\d.]*"
MODULE_HEAD = f"#%Module1.0\n{HEADER}"


def profile_text(prefix: str, modules: bool) -> str:
    text = (
        f'{HEADER}export ROCM_PATH="${{ROCM_PATH:-{prefix}}}"\n'
        'case ":$PATH:" in *":$ROCM_PATH/bin:"*) ;; *) export PATH="$ROCM_PATH/bin:$PATH" ;; esac\n'
    )
    add = f'export MODULEPATH="${{MODULEPATH:+$MODULEPATH:}}{MODULES}"'
    return text + (f'case ":${{MODULEPATH:-}}:" in *:{MODULES}:*) ;; *) {add} ;; esac\n' if modules else "")


def module_text(release: str, prefix: str) -> str:
    paths = {"PATH": "/bin", "LD_LIBRARY_PATH": "/lib", "CMAKE_PREFIX_PATH": ""}
    lines = [f'module-whatis "ROCm {release}"', "conflict rocm", f"setenv ROCM_PATH {prefix}"]
    return (
        MODULE_HEAD + "\n".join(lines + [f"prepend-path {name} {prefix}{tail}" for name, tail in paths.items()]) + "\n"
    )


def point_links(changes: Changes, prefix: str) -> None:
    """Point /opt/rocm, its folders and the tools in /usr/bin at this release.

    AMD's packages point them at the newest.
    """
    for link in sorted(ALTERNATIVES.glob("*")):
        found = re.fullmatch(f"({PREFIX})(/.*)?", os.readlink(link)) if link.is_symlink() else None
        if found and found[1] != prefix and os.path.exists(prefix + (found[2] or "")):
            _choose(changes, link.name, prefix + (found[2] or ""))
    if prefix.startswith("/opt/rocm-") and os.path.isdir(prefix) and os.path.realpath("/opt/rocm") != prefix:
        if os.path.isdir("/opt/rocm") and not os.path.islink("/opt/rocm"):
            changes.warnings.append(f"/opt/rocm is a folder, so it could not be pointed at {prefix}.")
        elif changes.record(f"point /opt/rocm at {prefix}"):
            Path("/opt/rocm").unlink(missing_ok=True)
            os.symlink(prefix, "/opt/rocm")


def _choose(changes: Changes, name: str, target: str) -> None:
    if shutil.which("update-alternatives"):
        offered = process.run(["update-alternatives", "--display", name], 60).stdout
        if re.search(rf"(?m)^{re.escape(target)} ", offered):
            changes.run(f"point {name} at {target}", ["update-alternatives", "--set", name, target])


def set_default(changes: Changes, prefix: str, modules: bool) -> None:
    point_links(changes, prefix)
    changes.write(PROFILE, profile_text(prefix, modules))
    changes.write(LINKER, f"{HEADER}{prefix}/lib\n")
    cache = Path("/etc/ld.so.cache")
    if changes.actions and not changes.check_mode:
        output(["ldconfig"], 300)
    elif not changes.actions and (not cache.exists() or cache.stat().st_mtime < os.stat(LINKER).st_mtime):
        changes.run("update the linker's cache", ["ldconfig"], 300)


def set_modules(changes: Changes, packages: Packages, prefixes: Mapping[str, str], default: str) -> None:
    """Write a module file for each release in ``prefixes``, and remove ours for other releases."""
    files = {release: module_text(release, prefix) for release, prefix in prefixes.items()}
    if files:
        files[".version"] = f'{MODULE_HEAD}set ModulesVersion "{default}"\n'
        if not any(re.search("modules|lmod", path.name) for path in Path("/etc/profile.d").glob("*.sh")):
            packages.ensure(["Modules" if System.here().family == "suse" else "environment-modules"])
    for path in sorted(MODULES.glob("rocm/*")):
        if path.name not in files and path.is_file() and (read(path) or "").startswith(MODULE_HEAD):
            changes.remove(path)
    for name, text in files.items():
        if (read(MODULES / "rocm" / name) or MODULE_HEAD).startswith(MODULE_HEAD):  # the site's own stays
            changes.write(MODULES / "rocm" / name, text)
