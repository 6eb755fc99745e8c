"""Check a host's variables against the tables in ``meta/settings.yml``, and give each one its proper type."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Callable

from ...module_utils._node.probe.redact import is_secret
from .._run import inventory
from . import bringup, images, primus, train, validate, workloads
from .tables import ROLES, table
from .values import convert

Spec = Mapping[str, Mapping[str, Any]]

# Checks that a table cannot express. Each raises InputError. A reader takes a set value and its variable's name.
READERS: dict[str, Callable[[Any, str], Any]] = {**bringup.READERS, **images.READERS, **primus.READERS}
# A rule takes all settings so far. It may refine them, or add keys of its own that start with `__`.
RULES: dict[str, Callable[[dict[str, Any]], None]] = {
    **bringup.RULES,
    **images.RULES,
    **workloads.RULES,
    "primus": primus.check,
    "train": train.check,
    "validate": validate.check,
}


def role_spec(role: str) -> Spec:
    return table(role)["variables"]


def prepare() -> set[str]:
    """The names of all variables. Called before Ansible forks, this spares each worker reading the tables."""
    return {*table()["shared"], *table()["playbooks"]}.union(*map(role_spec, ROLES))


def load(roles: Iterable[str], variables: Mapping[str, Any], render: Callable[[Any], Any]) -> dict[str, Any]:
    """All shared and role variables, defaults filled in. Secret ones are checked but not returned."""
    settings = _typed(table()["shared"], variables, render)
    settings["__inventory_dir"] = str(variables.get("inventory_dir") or Path.cwd())
    settings["__inventory"] = inventory.source(variables)
    for role in _with_needs(roles):
        settings.update(_typed(role_spec(role), variables, render))
        if role in RULES:
            RULES[role](settings)
    return _without_secrets(settings)


def of_playbook(name: str, variables: Mapping[str, Any], render: Callable[[Any], Any]) -> dict[str, Any]:
    """The variables of one playbook, defaults filled in."""
    spec = {key: option for key, option in table()["playbooks"].items() if key.startswith(f"{name}_")}
    return _typed(spec, variables, render)


def _with_needs(roles: Iterable[str]) -> list[str]:
    """Each role after those whose settings its rule reads."""
    return list(dict.fromkeys(each for role in roles for each in (*_with_needs(table(role).get("needs", ())), role)))


def _without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings without secrets, including those that a role's rules copied into keys of their own."""
    return {
        name: _without_secrets(value) if name.startswith("__") and isinstance(value, dict) else value
        for name, value in settings.items()
        if not is_secret(name)
    }


def _typed(spec: Spec, variables: Mapping[str, Any], render: Callable[[Any], Any]) -> dict[str, Any]:
    found = {}
    for name, option in spec.items():
        value = convert(name, option, render(variables[name]) if name in variables else None)
        found[name] = READERS[name](value, name) if name in READERS and value is not None else value
    return found
