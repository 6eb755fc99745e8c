import json
import os

import faults
import pretend_rocm

settings = json.loads(os.environ["FAULTY_TORCH"])
if settings["gpus"]:
    pretend_rocm.install(**settings["gpus"])
faults.install(settings["faults"])
