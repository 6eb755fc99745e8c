"""The tests of test_apptainer.py under the real Enroot, and our hook and Pyxis's flags.

ENROOT is the path of the program `enroot` that you have; the lab's nodes get a copy of its installation. With
PYXIS_PLUGIN, a spank_pyxis.so that was built for Debian 12's Slurm, the job goes through Pyxis. PYXIS_CHECKOUT is a
clone of NVIDIA/pyxis.
"""

import base64
import os
import re
import subprocess
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.engines.enroot import HOOK_NAME
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.kinds.base import Container
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.kinds.enroot import Enroot

from tests.integration import test_apptainer
from tests.lab import TEST_PYTHON
from tests.support import image_files, tools

NEEDS = ("jq", "parallel", "zstd", "curl", "gawk", "squashfs-tools", "squashfuse", "fuse-overlayfs")
PROGRAMS = "jq parallel zstd curl awk mksquashfs unsquashfs squashfuse fuse-overlayfs"
# As the package enroot+caps does: cap_sys_admin and cap_mknod.
GIVE_CAPABILITIES = """import os, struct, sys
for path in sys.argv[1:]:
    os.setxattr(path, "security.capability", struct.pack("<5I", 0x02000001, 1 << 21 | 1 << 27, 0, 0, 0))
"""

globals().update({name: value for name, value in vars(test_apptainer).items() if name.startswith("test_")})
first_run = test_apptainer.first_run


def given(variable):
    if not os.environ.get(variable):
        pytest.skip(f"Set {variable}: see this file's first lines.")
    return Path(os.environ[variable]).expanduser().resolve()


def folder(name):
    return re.search(rf'ENROOT_{name}_PATH\s+"(/[^"]+)"', given("ENROOT").read_text())[1]


@pytest.fixture(scope="module")
def site():
    program, prefix = given("ENROOT"), tools.conda("enroot-needs", *NEEDS)
    plugin = [given("PYXIS_PLUGIN")] if os.environ.get("PYXIS_PLUGIN") else []
    paths = [*program.parent.glob("enroot*"), folder("LIBRARY"), folder("SYSCONF"), *plugin]
    archive = subprocess.run(["tar", "-cPh", *paths], capture_output=True, check=True).stdout

    def prepare(node):
        node.run("base64 -d | tar -xP", stdin=base64.b64encode(archive).decode())
        node.run(
            f"cd /usr/local/bin; ln -s {program.parent}/enroot* .; for n in {PROGRAMS}; do ln -s {prefix}/bin/$n; done"
        )
        lent = "".join(f"{path} {path} none x-create=dir,rbind,ro\n" for path in TEST_PYTHON.values())
        node.write(f"{folder('SYSCONF')}/mounts.d/50-torch.fstab", lent)
        node.write(
            f"{folder('SYSCONF')}/enroot.conf", "ENROOT_RUNTIME_PATH /tmp/enroot-$(id -u)\nENROOT_RESTRICT_DEV y\n"
        )
        node.run(f"cd {program.parent}; python3 - enroot-aufs2ovlfs enroot-mksquashovlfs", stdin=GIVE_CAPABILITIES)
        node.run("touch /dev/log")  # its hook for a restricted /dev insists on it
        for path in plugin:
            node.write("/etc/slurm/plugstack.conf", f"required {path}\n")

    with image_files.site("enroot", {prefix: str(prefix)}, prepare) as made:
        for node in made.nodes if plugin else ():
            made.slurm.restart(node)
        yield made


@pytest.mark.usefixtures("first_run")
def test_the_hook_shows_the_devices_that_the_site_hides(site):
    def devices():
        listing = f"enroot start {test_apptainer.image_file(site)} sh -c 'ls /dev; : <> /dev/kfd'"
        done = site.nodes[0].run(listing, user="ops", check=False)
        return {"kfd", "dri", "infiniband"} & set(done.stdout.split()), done.stdout.count("null")

    assert devices() == ({"kfd", "dri", "infiniband"}, 1)
    site.nodes[0].run(f"rm {folder('SYSCONF')}/hooks.d/{HOOK_NAME}")
    assert devices() == (set(), 1)


@pytest.mark.usefixtures("first_run")
def test_only_pyxis_makes_the_sites_own_folders(site):
    found = site.nodes[1].run("ls -d /tmp/enroot-*", check=False).stdout.split()
    assert found == ["/tmp/enroot-1000"] * bool(os.environ.get("PYXIS_PLUGIN"))


def test_the_job_went_through_pyxis_where_slurm_has_it(site):
    record = site.nodes[0].run("cat gpuops-jobs/model/nodes/*/1.json", user="ops").stdout
    assert ("--container-image=" in record) == bool(os.environ.get("PYXIS_PLUGIN"))


def test_pyxis_has_each_of_our_flags_with_or_without_a_value():
    table = re.findall(
        r'\{\s*"([a-z-]+)",.*?([01]), \d, spank_option', given("PYXIS_CHECKOUT").joinpath("args.c").read_text(), re.S
    )
    flags, _env = Enroot("enroot").srun_options(Container("job", "/a.sqsh", ["true"], mounts=["/data:/data:ro"]))
    assert {(flag[2:].partition("=")[0], str(int("=" in flag))) for flag in flags} <= set(table)
