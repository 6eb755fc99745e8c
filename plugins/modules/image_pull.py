#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: image_pull
short_description: Pull pinned images into a store, or convert them to files
version_added: 0.1.0
description:
  - Pulls each image by its digest, and points the image's own tag at it. Free space is checked first.
  - A long pull prints its progress. It stops within two minutes if the controller goes away.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.engine
  - gpuops.rocm.options.registries
  - gpuops.rocm.attributes
options:
  images:
    description: What M(gpuops.rocm.image_lock) returns, or entries whose C(name) holds a digest.
    type: list
    elements: dict
    required: true
  engine:
    description: The container engine. By default, Docker or else Podman, whichever is installed.
  image_dir:
    description: Where Apptainer's and Enroot's image files go. If nodes share it, only one converts each image.
    type: path
    default: ~/.local/share/gpuops/images
    version_added: 0.2.0
  timeout:
    description: The seconds that one image may take, retries included.
    type: int
    default: 3600
  keep_free:
    description: The space that must be left in the engine's store.
    type: str
    default: 10GiB
  unpack_factor:
    description: The space that an image is assumed to need, as a multiple of its download.
    type: float
    default: 3.0
  progress_interval:
    description: The seconds between two lines of progress, up to 60.
    type: int
    default: 20
  job:
    description: Set by the action plugin, to follow a long pull.
    type: str
"""

EXAMPLES = r"""
- name: Pull what image_lock pinned
  gpuops.rocm.image_pull:
    images: "{{ lock.images }}"
"""

RETURN = r"""
engine:
  description: The engine's name. Null, in check mode, when no engine answers this user.
  type: str
  returned: success
needs_root:
  description: Whether Docker is there and refuses this user.
  type: bool
  returned: in check mode, when no engine answers
pulled:
  description: The names of the images that were pulled or tagged, or in check mode would be.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import InputError
from ..module_utils._base.findings import failure
from ..module_utils._catalog.engines import ENGINE_OPTION, IMAGE_DIR
from ..module_utils._containers.images import access
from ..module_utils._containers.images.client import ImageError
from ..module_utils._containers.images.pull import converge


def main() -> None:
    module = AnsibleModule(
        {
            "images": {"type": "list", "elements": "dict", "required": True},
            "engine": ENGINE_OPTION,
            "image_dir": {"type": "path", "default": IMAGE_DIR},
            "timeout": {"type": "int", "default": 3600},
            "keep_free": {"type": "str", "default": "10GiB"},
            "unpack_factor": {"type": "float", "default": 3.0},
            "progress_interval": {"type": "int", "default": 20},
            "job": {"type": "str"},
            **access.ARGUMENTS,
        },
        supports_check_mode=True,
    )
    try:
        result = converge(module.params, module.check_mode)
    except (InputError, ImageError) as error:
        module.fail_json(**failure(error))
    (module.fail_json if result.get("failed") else module.exit_json)(**result)


if __name__ == "__main__":
    main()
