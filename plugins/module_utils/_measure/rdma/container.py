"""Which RDMA devices a program in the job's image can open."""

from __future__ import annotations

import json
from typing import NamedTuple

from ..._base.findings import Fix, UnavailableError, by_hand
from ..._containers import engines, provider

LIMIT_S = 60
# It makes the same calls as RCCL: load the library by this name, list the devices, and open each.
PROGRAM = """
import ctypes, json, os
try:
    verbs = ctypes.CDLL("libibverbs.so.1", use_errno=True)
except OSError:
    print("null")
    raise SystemExit
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
verbs.ibv_get_device_name.restype = ctypes.c_char_p
verbs.ibv_open_device.restype = ctypes.c_void_p
count, found = ctypes.c_int(), {}
devices = verbs.ibv_get_device_list(ctypes.byref(count))
for device in map(ctypes.c_void_p, devices[: count.value] if devices else ()):
    trouble = "" if verbs.ibv_open_device(device) else os.strerror(ctypes.get_errno())
    found[verbs.ibv_get_device_name(device).decode()] = trouble
print(json.dumps(found))
"""


class Opened(NamedTuple):
    image: str
    devices: dict[str, str] | None = None  # each device's error, or "" if it opened; None with no libibverbs
    warnings: list[str] = []  # noqa: RUF012
    with_host_provider: bool = False
    obstacle: tuple[str, Fix] | None = None


def ask(image: str, engine_name: str | None) -> Opened:
    try:
        engine = engines.find_engine(engine_name, image)
    except UnavailableError as error:
        return Opened(image, obstacle=(error.summary, error.fix))
    done = engines.run(engine, image, ["python3", "-IS", "-c", PROGRAM], LIMIT_S, env={"IBV_SHOW_WARNINGS": "1"})
    lines = done.stderr.strip().splitlines()
    try:
        devices = json.loads(done.stdout.strip().rpartition("\n")[2])
    except ValueError:
        why = f"no answer in {LIMIT_S} s" if done.timed_out else lines[-1][:300] if lines else f"status {done.rc}"
        fix = by_hand("setup", "The image needs python3 for this check. Without it, run ibv_devinfo there.")
        return Opened(image, obstacle=(f"The image's RDMA library could not be asked: {why}.", fix))
    warnings = [line.removeprefix("libibverbs: ")[:300] for line in lines if line.startswith("libibverbs: ")]
    return Opened(image, devices, warnings, provider.ASKED.exists())
