"""Give a variable its proper type, however an inventory or a command line spelt it."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import yaml
from ansible.errors import AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.inventory import expand_hostname_range

from ...module_utils._base.errors import InputError, suggest
from ...module_utils._base.hostlist import expand
from ...module_utils._node.probe.redact import is_secret


def convert(name: str, option: Mapping[str, Any], value: Any) -> Any:
    if value is None or value == "":
        value = option.get("default")
        if value is None:
            return None
    if isinstance(value, str):
        value = _from_text(name, option, value)
    if option.get("type") == "list" and isinstance(value, Mapping):
        value = _list_of_one(name, option, value)
    _refuse_decimals(name, option, value)
    value = _usable(name, value)
    if option.get("type") in ("int", "float") and isinstance(value, str):
        with contextlib.suppress(ValueError):
            _usable(name, float(value))
    result = ArgumentSpecValidator({name: dict(option)}).validate({name: value})
    if result.error_messages:
        if is_secret(name):
            raise InputError(f"{name} has the wrong shape (it is secret, so not shown). See docs/reference.md.")
        raise InputError(f"{name} is {value!r}: {result.error_messages[0]} See docs/reference.md.")
    value = result.validated_parameters[name]
    if "range" in option and not option["range"][0] <= value <= option["range"][1]:
        raise InputError(f"{name} is {value}. Give a number from {option['range'][0]} to {option['range'][1]}.")
    if "pattern" in option:
        value = value if isinstance(value, list) else value.strip()
        for item in value if isinstance(value, list) else [value]:
            if not re.fullmatch(option["pattern"], item, re.ASCII):
                raise InputError(f"{name} {'has' if isinstance(value, list) else 'is'} {item!r}. {option['hint']}")
    return value


def host_names(given: Any, name: str) -> list[str]:
    """Names and globs, from a list or a text. A range means what it means to Slurm, or with a colon to Ansible."""
    text = ",".join(map(str, given)) if isinstance(given, (list, tuple)) else str(given or "")
    names = []
    for item in re.findall(r"(?:[^\s,\[\]]|\[[^\[\]]*\]|[\[\]])+", text):
        if re.search(r"\[([a-zA-Z]:[a-zA-Z](:[1-9]\d?)?|\d{1,4}:\d{1,4}:[1-9]\d?)\]", item) and item.count("[") == 1:
            try:
                names += expand_hostname_range(item)
            except AnsibleError as error:
                raise InputError(f"{name} has the hosts {item!r}: {error}.") from None
        else:
            names += expand(item, f"A host list in {name}")
    return list(dict.fromkeys(names))


def _list_of_one(name: str, option: Mapping[str, Any], item: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    if option.get("elements") == "str":
        raise InputError(f"{name} is a mapping. Give a list, such as [a, b].")
    return [item]


def _usable(name: str, value: Any) -> Any:
    """Refuse what no program could be given, at any depth. Keys become text, as they would on their way to a node."""
    if isinstance(value, Mapping):
        return {str(key): _usable(name, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_usable(name, inner) for inner in value]
    if isinstance(value, (int, float)) and not abs(value) < 2**64:
        raise InputError(f"{name} has a number that is infinite, too large or NaN. Give an ordinary one.")
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{name} has a NUL character. Type it again.")
    return value


def _from_text(name: str, option: Mapping[str, Any], text: str) -> Any:
    """INI files and ``-e NAME=VALUE`` leave as text what YAML would have read, comments included."""
    kind = option.get("type", "str")
    if kind in ("list", "dict") and text.lstrip().startswith(("[", "{")):
        try:
            return yaml.safe_load(str(text))
        except yaml.YAMLError:
            raise InputError(
                f"{name} starts like a list or a mapping, and is neither. Check its brackets and quotes. "
                f"""On a command line, write -e '{{"{name}": ...}}'."""
            ) from None
    if (kind in ("list", "bool", "int", "float") or "choices" in option) and not is_secret(name):
        text = re.split(r"\s[#;]", text)[0].strip()
    if kind == "list":
        return re.findall(r"[^\s,]+", text)
    return _choice(name, option, text) if "choices" in option else text


def _choice(name: str, option: Mapping[str, Any], typed: str) -> str:
    choices = [str(choice) for choice in option["choices"]]
    found = next((choice for choice in choices if _fold(choice) == _fold(typed)), None)
    if found is None:
        raise InputError(f"{name} is {typed!r}, not one of {', '.join(choices)}. {suggest(typed, choices)}")
    return found


def _fold(choice: str) -> str:
    return choice.lower().replace("-", "_")


def _refuse_decimals(name: str, option: Mapping[str, Any], value: Any) -> None:
    """Text that was read as a number with a decimal point may have lost its last zeros."""
    items = value if isinstance(value, (list, tuple)) else [value]
    if option.get("elements", option.get("type", "str")) == "str" and any(isinstance(item, float) for item in items):
        shown = "a number" if is_secret(name) else f"the number {value!r}"
        raise InputError(f'{name} is {shown}. Put it in quotes, as in "7.10": as numbers, 7.10 and 7.1 are the same.')
    for item in items:
        for key, inner in option.get("options", {}).items() if isinstance(item, Mapping) else ():
            _refuse_decimals(f"{name}.{key}", inner, item.get(key))
