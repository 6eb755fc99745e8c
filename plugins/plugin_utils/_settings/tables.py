"""The tables in ``meta/settings.yml``. This imports none of the roles' rules, which take long to load."""

import functools
from pathlib import Path
from typing import Any

from ansible.module_utils.common.yaml import yaml_load

from ...module_utils._base.errors import InputError, suggest

COLLECTION = Path(__file__).resolve().parents[3]
ROLES = sorted(path.parts[-3] for path in COLLECTION.glob("roles/*/meta/settings.yml"))


@functools.cache
def table(role: str = "") -> dict[str, Any]:
    """A role's table, or that of the collection."""
    if role and role not in ROLES:
        raise InputError(f"gpuops.rocm has no role {role}. {suggest(role, ROLES)}")
    return yaml_load((COLLECTION / ("roles" if role else "") / role / "meta/settings.yml").read_bytes())
