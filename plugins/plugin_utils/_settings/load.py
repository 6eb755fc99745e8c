"""Check a host's variables against the roles' argument specs, and give each one its proper type.

A role whose rules go beyond its spec has a module of its name in this package, with ``check(settings)``. That raises
InputError, and may refine values or add keys of its own that start with ``__``.
"""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Callable

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from ...module_utils._errors import InputError, suggest
from . import shared

ROLES = Path(__file__).resolve().parents[3] / "roles"
Spec = Mapping[str, Mapping[str, Any]]


@functools.cache
def role_spec(role: str) -> Spec:
    with open(ROLES / role / "meta" / "argument_specs.yml", encoding="utf-8") as stream:
        options = yaml_load(stream)["argument_specs"]["main"].get("options") or {}
    return {name: option for name, option in options.items() if name not in shared.SPEC}


@functools.cache
def _rules(role: str) -> Callable[[dict[str, Any]], None]:
    if not Path(__file__).with_name(f"{role}.py").exists():
        return lambda _settings: None
    return importlib.import_module(f"{__package__}.{role}").check


def prepare() -> None:
    """Read every role's spec and rules. Called before Ansible forks, this spares each host's worker that work."""
    for path in ROLES.glob("*/meta/argument_specs.yml"):
        role_spec(path.parts[-3])
        _rules(path.parts[-3])


def load(roles: Iterable[str], variables: Mapping[str, Any], render: Callable[[Any], Any]) -> dict[str, Any]:
    """All shared and role variables, defaults filled in. Those marked ``no_log`` are checked but not returned."""
    settings = _typed(shared.SPEC, variables, render)
    shared.check(settings)
    settings["__inventory_dir"] = str(variables.get("inventory_dir") or Path.cwd())
    secrets = []
    for role in roles:
        spec = role_spec(role)
        settings.update(_typed(spec, variables, render))
        secrets += [name for name, option in spec.items() if _is_secret(option)]
        _rules(role)(settings)
    return {name: value for name, value in settings.items() if name not in secrets}


def _is_secret(option: Mapping[str, Any]) -> bool:
    return bool(option.get("no_log")) or any(_is_secret(inner) for inner in option.get("options", {}).values())


def _typed(spec: Spec, variables: Mapping[str, Any], render: Callable[[Any], Any]) -> dict[str, Any]:
    return {
        name: _convert(name, option, render(variables[name]) if name in variables else None)
        for name, option in spec.items()
    }


def _convert(name: str, option: Mapping[str, Any], value: Any) -> Any:
    if value is None or value == "":
        value = option.get("default")
        if value is None:
            return None
    if option.get("type") == "list" and isinstance(value, str):
        value = re.findall(r"[^\s,]+", value)
    if "choices" in option and isinstance(value, str):
        typed, choices = value, [str(choice) for choice in option["choices"]]
        value = next((choice for choice in choices if _fold(choice) == _fold(typed)), None)
        if value is None:
            raise InputError(f"{name} is {typed!r}, not one of {', '.join(choices)}. {suggest(typed, choices)}")
    result = ArgumentSpecValidator({name: dict(option)}).validate({name: value})
    if result.error_messages:
        if _is_secret(option):
            raise InputError(f"{name} has the wrong shape (it is secret, so not shown). See docs/reference.md.")
        raise InputError(f"{name} is {value!r}: {result.error_messages[0]} See docs/reference.md.")
    return result.validated_parameters[name]


def _fold(choice: str) -> str:
    return choice.strip().lower().replace("-", "_")
