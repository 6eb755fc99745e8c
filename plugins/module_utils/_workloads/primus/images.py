"""Which image a job runs in."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence

from ..._base.errors import InputError
from ..._base.findings import Fix
from ..._catalog.engines import DEFAULTS
from ..._containers import engines
from ..._containers.images.client import ImageError
from ..._containers.kinds.base import Stored


def override_warning(where: str, image: str, pinned: str) -> str:
    return f"DOCKER_IMAGE is set {where}, so {image} is used in place of the pinned {pinned}. Unset it to use the pin."


def on_node(names: Sequence[str]) -> tuple[list[str], str | None]:
    """The names to look for, and a warning. As in primus-cli, DOCKER_IMAGE wins over all else."""
    override = os.environ.get("DOCKER_IMAGE", "").strip()
    if not override or override in names:
        return list(names), None
    engines.check_image_name(override, "DOCKER_IMAGE")
    return [override], override_warning("on the node", override, names[0])


def find(wanted: str | None, names: Sequence[str], fix: Fix) -> tuple[engines.Engine, Stored]:
    """The first engine that holds the image under one of its names."""
    installed = [name for name in DEFAULTS if shutil.which(name)]
    problem: Exception | None = None
    for name in [wanted] if wanted or not installed else installed:
        try:
            engine = engines.find_engine(name)
            stored = engine.find(names)
        except engines.UnavailableError as error:
            problem = problem or error
            continue
        except ImageError as error:
            raise InputError(str(error)) from None
        if stored:
            return engine, stored
        problem = engines.UnavailableError(f"{engine.why_not(names[0])}.", fix)
    raise problem or InputError(fix.advice)
