"""site.yml's Azure step on simulated machines. The metadata service is a loopback server."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog import azure

from tests.lab import SETTINGS, Lab
from tests.lab.play import playbook, state
from tests.support import software
from tests.support.azure_metadata import serve
from tests.support.software import modprobe_calls, passed, refused

# Like the driver loader in Azure's image, but it exits when something is written to /run/go.
LOADER = "#!/bin/sh\nread go < /run/go\nexit\nsudo modprobe amdgpu ip_block_mask=0x7f\n"


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        lab.add("elsewhere", profile="mi300x_virtual")
        image = lab.add("image", profile="mi300x_virtual", mounts=software.MOUNTS)
        (image.node / "sys/class/dmi/id/chassis_asset_tag").write_text(f"{azure.ASSET_TAG}\n")
        image.write(azure.IMAGE_FILES[0], "[Service]\nExecStart=/etc/init.d/initamdgpu.sh\n")
        image.write("/etc/init.d/initamdgpu.sh", LOADER, 0o755)
        image.write("/etc/modprobe.d/blacklist.conf", "blacklist amdgpu\n")
        yield lab


def test_a_marketplace_image_and_a_machine_outside_azure_are_not_changed(lab):
    hosts = list(lab.hosts.values())
    before = list(map(state, hosts))
    with serve() as service:
        lab.share(service.server_port)
        url = f"{service.url}/compute"
        run = playbook("site.yml", hosts, "-t", "azure_gpu", **SETTINGS, azure_gpu_metadata_url=url).passed()
    assert service.asked == ["/compute"]
    assert "Provide a working driver]" in run.text
    assert run.text.split("Provide a working driver]")[1].split("TASK")[0].strip("* ") == "ok: [image]"
    assert list(map(state, hosts)) == before


def test_the_azure_module_is_skipped_when_the_driver_role_runs_anyway(lab):
    run = playbook("site.yml", [lab.hosts["image"]], "-vvv", "-t", "azure_gpu,amdgpu_driver,rocm_sdk", **SETTINGS)
    used = [name for name in ("azure_gpu", "amdgpu_driver", "rocm_sdk") if f"modules/{name}.py" in run.passed().text]
    assert used == ["amdgpu_driver"]


def test_the_driver_is_not_loaded_while_the_images_own_loader_runs(lab):
    host = lab.hosts["image"]
    software.show_driver(host, None, "mi300x_virtual")
    host.write("/usr/local/sbin/modinfo", "#!/bin/sh\necho 6.16.13\n", 0o755)
    host.write("/usr/local/sbin/modprobe", '#!/bin/sh\necho "$*" >> /run/modprobe.calls\n', 0o755)
    host.run(
        "mkfifo /run/go; /etc/init.d/initamdgpu.sh > /dev/null 2>&1 & "
        "until grep -q init /proc/$!/cmdline; do sleep 0.1; done"
    )
    impatient = f"from {software.PACKAGE}.module_utils._bringup import driver_load; driver_load.OTHERS_WAIT_S = -1"
    refused(software.module(host, "amdgpu_driver", before=impatient), "initamdgpu.sh is still running")
    assert modprobe_calls(host) == []
    host.run("echo > /run/go")
    assert passed(software.module(host, "amdgpu_driver"))["actions"] == ["load amdgpu"]
    assert modprobe_calls(host) == ["-r hyperv_drm", "--ignore-install amdgpu ip_block_mask=0x7f"]
