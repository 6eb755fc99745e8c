"""A Python whose real torch has faults. ``gpu_verify`` is given it as ``python``, and knows nothing of them."""

import json
import shlex
import sys
from pathlib import Path


def faulty_python(folder, *faults, gpus=None):
    """Write the wrapper into ``folder``. See faults.py for ``faults``, and pretend_rocm.py for ``gpus``."""
    settings = shlex.quote(json.dumps({"faults": faults, "gpus": gpus}))
    path = Path(folder) / "faulty-python"
    path.write_text(
        f"#!/bin/sh\nexport FAULTY_TORCH={settings} PYTHONPATH={shlex.quote(str(Path(__file__).parent))}\n"
        f'exec {shlex.quote(sys.executable)} "$@"\n'
    )
    path.chmod(0o755)
    return str(path)
