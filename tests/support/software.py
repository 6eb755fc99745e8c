"""Run the driver's and ROCm's modules on a lab host, and simulate what its kernel would do."""

import importlib.resources
import json
import shlex
import shutil

from tests.lab import SETTINGS
from tests.sim import write_node
from tests.support.ansible import CHECKOUT, ansible

PACKAGE = "ansible_collections.gpuops.rocm.plugins"
# Give these to Lab.add. A module then costs a fraction of a playbook. Their places do not depend on the checkout's,
# which may be one that a test lists, covers or empties, such as /opt.
MOUNTS = {
    importlib.resources.files("ansible"): "/srv/collections/ansible",
    CHECKOUT / "plugins": "/srv/collections/ansible_collections/gpuops/rocm/plugins",
}
PYTHON = "PYTHONPATH=/srv/collections PYTHONPYCACHEPREFIX=/tmp/pyc python3"
# modprobe(8) says nothing when it succeeds. This one loads nothing, and needs what the real one would.
MODPROBE = """#!/bin/sh
echo "$*" >> /run/modprobe.calls
[ "$1" = -r ] || /sbin/modinfo amdgpu > /dev/null || { echo "modprobe: FATAL: Module amdgpu not found" >&2; exit 1; }
"""


def module(host, name, check_mode=False, before="", **arguments):
    """The module's result, or None if it was killed. ``before`` is Python that runs first."""
    code = f"from {PACKAGE}.module_utils._system import packages\n{before}\n"
    code += f"from {PACKAGE}.modules.{name} import main\nmain()"
    done = host.run(
        f"{PYTHON} -c {shlex.quote(code)}",
        stdin=json.dumps({"ANSIBLE_MODULE_ARGS": {**arguments, "_ansible_check_mode": check_mode}}),
        check=False,
        timeout=900,
    )
    assert done.stdout.strip() or "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout) if done.stdout.strip() else None


def passed(result):
    assert not result.get("failed"), result["msg"]
    return result


def refused(result, *phrases):
    assert result.get("failed"), result
    assert all(phrase in result["msg"] for phrase in phrases), result["msg"]
    return result


def warnings(result):
    return json.dumps(result.get("warnings", []))


def finding(host, check, **expect):
    result = passed(module(host, "node_check", checks=[check], expect=expect))
    return max(result["findings"], key=lambda each: each["status"] != "pass")


def run_fix(host, fix, **variables):
    """Run a finding's command as the report prints it."""
    for role in ("amdgpu_driver", "rocm_sdk"):
        variables.update({f"{role}_{name}": value for name, value in host.access.items()})
    inventory = host.lab.inventory(host.lab.folder / "cluster", **SETTINGS, **variables)
    done = ansible(*shlex.split(fix.replace("INVENTORY", str(inventory)).replace("HOST", host.name)))
    assert done.returncode == 0, done.stdout
    return " ".join(done.stdout.split())


def stand_in_for_modprobe(host):
    host.write("/usr/local/sbin/modprobe", MODPROBE, 0o755)


def modprobe_calls(host):
    """The calls to modprobe since this was last called."""
    return host.run("cat /run/modprobe.calls; rm /run/modprobe.calls", check=False).stdout.splitlines()


def show_driver(host, version, profile="mi355x"):
    """Have the host's /sys show this module as loaded: "" is the distribution's, and None is no driver."""
    fresh = write_node(host.node.with_name("next"), profile, ["driver_unloaded"] if version is None else [])
    if version is not None:
        (fresh / "sys/module/amdgpu/version").write_text(f"{version}\n")
    for name in ("bus", "class/kfd", "devices", "module"):
        shutil.rmtree(host.node / "sys" / name, ignore_errors=True)
        if (fresh / "sys" / name).exists():
            (fresh / "sys" / name).rename(host.node / "sys" / name)
    shutil.rmtree(fresh)


def boot(host):
    """Simulate a boot: the module that modprobe would find is loaded, and /run is empty."""
    show_driver(host, host.run("rm -rf /run/gpuops-rocm; /sbin/modinfo -F version amdgpu").stdout.strip())
