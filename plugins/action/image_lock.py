"""Pin tags to digests, once for all hosts."""

import re
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants

from ..module_utils._base.errors import InputError
from ..module_utils._base.http import is_loopback
from ..module_utils._containers.images import access, reference, resolve
from ..module_utils._containers.images.client import ImageError
from ..plugin_utils._images import lock, pins
from ..plugin_utils._images.lock import Session
from ..plugin_utils._run.actions import ControllerAction, show


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "images": {"type": "list", "elements": "str", "required": True},
        "path": {"type": "path", "required": True},
        "update": {"type": "list", "elements": "str", "default": []},
        **access.ARGUMENTS,
    }
    _requires_connection = True  # for a tag that is not locked yet

    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        path, mirrors = Path(arguments["path"]).absolute(), reference.mirror_table(arguments["mirrors"])
        images = pins.in_registries(arguments["images"], "images")
        locked, update = lock.read(path), pins.to_update(arguments["update"], images.values(), "update")
        pins.refuse_floating(images, locked, update, "images")
        for name in sorted(update - set(locked) - set(map(str, images.values()))):
            self._display.warning(f"{name} is to be updated, and is not among the images. Give its name with its tag.")
        # Ansible makes this folder for the run, shares it among the forks, and removes it at the end.
        session = Session(Path(constants.DEFAULT_LOCAL_TMP), path, write=not self._task.check_mode)
        before, after = "", ""
        for name, image in {str(image): image for image in images.values() if not image.digest}.items():
            if name not in locked or name in update:
                old = locked.get(name)
                locked[name], mine = session.pin(
                    image, name in update, lambda it: self._resolve(it, arguments, variables)
                )
                if mine and (old is None or old["digest"] != locked[name]["digest"]):
                    before += f"{name} {old['digest']}\n" if old else ""
                    after += f"{name} {locked[name]['digest']}\n"
        pinned = [pins.describe(name, locked, mirrors) for name in dict.fromkeys(arguments["images"])]
        result: dict[str, Any] = {"changed": bool(after), "images": pinned}
        if after:
            result["diff"] = {"before": before, "after": after, "before_header": str(path), "after_header": str(path)}
            verb = "would pin" if self._task.check_mode else "pinned"
            show(f"{verb} in {path} (commit this file):\n{after.rstrip()}")
        return result

    def _resolve(self, image: reference.Reference, arguments: dict[str, Any], variables: dict[str, Any]) -> lock.Entry:
        """Resolve a tag on the node, which must pull it; else on the controller.

        The node's engine may have a proxy that its users lack.
        """
        shared = {name: arguments[name] for name in access.ARGUMENTS}
        try:
            answer = self._execute_module(
                "gpuops.rocm.image_digest", {"image": str(image), **shared}, task_vars=variables
            )
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        if not answer.get("failed") and re.fullmatch(reference.DIGEST, answer["digest"]):
            return {"digest": str(answer["digest"]), "download_bytes": answer["download_bytes"]}
        problem = f"Cannot resolve {image}. {answer.get('msg', '')}"
        how = access.Access.of(arguments)._replace(retries=0)
        # The controller's loopback is not the node's.
        if not any(is_loopback(source.registry) for source in reference.sources(image, how.mirrors)):
            try:
                return resolve.resolve(image, how, answer.get("architecture", "amd64"))
            except ImageError as error:
                problem += "" if str(error) in problem else f" From the controller: {error}"
        raise InputError(problem)
