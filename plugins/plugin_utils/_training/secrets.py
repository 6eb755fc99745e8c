"""A job's tokens. They go from Vault or the controller's environment to the job's, and through no task's result."""

import os
import re
from collections.abc import Mapping
from typing import Any

from ...module_utils._base.errors import InputError
from ...module_utils._containers.kinds.base import env_flags

FROM_ENVIRONMENT = ("HF_TOKEN", "WANDB_API_KEY")
SHORTEST = 8  # a shorter text could not be cut out of a log without harm to the rest
_SECRET_NAME = r"(?i)(^|_)(token|secret|password|(api|access|secret)_key)$"


def gather(given: Mapping[str, Any] | None) -> dict[str, str]:
    """The job's secrets.

    An empty value in ``given`` overrides the controller's environment, and so removes a secret.
    """
    found = {**{name: os.environ.get(name) for name in FROM_ENVIRONMENT}, **(given or {})}
    secrets = {}
    for name, value in found.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII) or isinstance(value, (Mapping, list)):
            raise InputError("train_secrets maps the names of variables to text, such as HF_TOKEN to its value.")
        text = "" if value is None else str(value).strip("\ufeff \t\r\n")
        if text and (len(text) < SHORTEST or not text.isprintable()):
            raise InputError(
                f"The secret {name} is not one line of {SHORTEST} characters or more. Correct or unset it."
            )
        if not env_flags({name: ""})[1]:
            raise InputError(f"A variable named {name} reaches a container on its command line. Rename the secret.")
        if text:
            secrets[str(name)] = text
    return secrets


def refuse_exposed(secrets: Mapping[str, str], settings: Mapping[str, Any]) -> None:
    for name in settings["train_env"]:
        if re.search(_SECRET_NAME, name) or name in secrets:
            raise InputError(f"train_env has {name}, and is shown in commands and reports. Move it to train_secrets.")
    for variable, value in settings.items():
        parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else [value]
        for name, secret in secrets.items():
            if any(secret in str(part) for part in parts):
                raise InputError(f"{variable} holds the secret {name}, which ps would show. Let the job read ${name}.")
