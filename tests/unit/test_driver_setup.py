"""What the driver's role decides and reads, on simulated trees. The metadata service is a loopback server."""

import subprocess

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import azure, dkms, driver_load
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.driver_plan import Situation, decide
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.survey import survey
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog import azure as catalog
from ansible_collections.gpuops.rocm.plugins.module_utils._system import packages
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes
from ansible_collections.gpuops.rocm.plugins.module_utils._system.packages import System

from tests.sim import write_node
from tests.support.azure_metadata import serve


def write_files(root, files):
    for name, content in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


@pytest.mark.parametrize(
    ("profile", "faults", "rest", "plan"),
    [
        ("mi300x_single", "", {}, "keep"),
        ("mi300x_single", "driver_inbox", {}, "keep"),
        ("mi300x_single", "driver_old", {}, "keep"),
        ("mi300x_single", "no_gpu", {"source": "amd"}, "keep"),
        ("mi300x_single", "", {"version": "30.30"}, "keep"),
        ("mi300x_single", "", {"source": "amd"}, "keep"),
        ("mi300x_single", "gpu_missing", {}, "keep"),
        ("mi300x_single", "blacklisted", {"on_disk": "6.16.13"}, "keep"),
        ("radeon", "wsl no_gpu", {"version": "30.30"}, "keep"),
        ("mi300x_single", "", {"version": "30.30", "package": "30.30.1"}, "maintain"),
        ("mi300x_single", "driver_unloaded", {"package": "", "extension": True}, "maintain"),
        ("mi300x_single", "", {"version": "30.30.3", "package": "30.30.1"}, "install"),
        ("mi300x_single", "", {"version": "30.20"}, "install"),
        ("mi300x_single", "driver_inbox", {"ours": True}, "install"),
        ("mi300x_single", "no_gpu", {"version": "30.30"}, "install"),
        ("mi300x_single", "driver_inbox", {"source": "amd"}, "install"),
        ("mi300x_single", "driver_inbox gpu_missing", {}, "install"),
        ("mi300x_single", "blacklisted", {"on_disk": ""}, "install"),
        ("mi300x_single", "driver_unloaded", {"extension": True, "version": "30.30"}, "install"),
        ("radeon", "driver_unloaded", {}, "install"),
        ("radeon", "blacklisted", {"on_disk": ""}, "distribution"),
        ("radeon", "driver_inbox gpu_missing", {}, "distribution"),
        ("mi300x_single", "", {"source": "distribution", "package": "30.30.1"}, "distribution"),
    ],
)
def test_a_working_driver_is_kept_unless_another_is_asked_for(tmp_path, profile, faults, rest, plan):
    assert decide(Situation(survey(str(write_node(tmp_path, profile, faults.split()))), **rest)) == plan


def test_the_role_refuses_to_race_azures_driver_extension(tmp_path):
    node = survey(str(write_node(tmp_path, "mi300x_single", "driver_unloaded")))
    with pytest.raises(InputError, match="amd-vmext-status"):
        decide(Situation(node, extension=True))


KEY, UBUNTU_KEY = "var/lib/dkms/mok.pub", "var/lib/shim-signed/mok/MOK.der"
MOK_LIST = "sys/firmware/efi/mok-variables/MokListRT"


@pytest.mark.parametrize(
    ("files", "ubuntu", "refusal"),
    [
        ({KEY: b"0\x82ours", MOK_LIST: b"head0\x82ours0\x82other"}, False, None),
        ({UBUNTU_KEY: b"ours", f"sys/firmware/efi/efivars/MokListRT-{dkms.SHIM}": b"\6ours"}, True, None),
        ({"etc/dkms/framework.conf.d/a.conf": 'mok_certificate="/k.der"', "k.der": b"k", MOK_LIST: b"k"}, True, None),
        ({"sys/firmware/efi/mok-variables/MokSBStateRT": b"\1"}, False, None),
        ({KEY: b"ours", MOK_LIST: b"other"}, False, f"or run `mokutil --import /{KEY}`"),
        ({KEY: b"ours", MOK_LIST: b"ours"}, True, "make DKMS's key"),
    ],
)
def test_secure_boot_needs_the_key_that_dkms_signs_with(tmp_path, files, ubuntu, refusal):
    if refusal:
        with pytest.raises(InputError, match=refusal):
            dkms.require_enrolled_key(ubuntu, write_files(tmp_path, files))
    else:
        dkms.require_enrolled_key(ubuntu, write_files(tmp_path, files))


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("a.c:9:1: fatal error: error writing to /tmp/cc.s: No space left on device", "disk is full"),
        ("gcc: fatal error: Killed signal terminated program cc1", "out of memory"),
        ("/bin/sh: 1: gcc-12: not found", "Install the compiler"),
        ("kcl_drm.h:6:10: error: too few arguments to function", "newer amdgpu_driver_version"),
    ],
)
def test_a_failed_builds_cause_is_picked_from_a_long_log(line, advice):
    noise = "  CC [M]  amd/amdgpu/amdgpu_ras_error.o\n" * 500
    log = f"DKMS make.log for amdgpu-6.16.13 for kernel 6.8.0-60 (x86_64)\n{noise}{line}\n{noise}make: *** Error 2\n"
    told = dkms.explain(log)
    assert told.startswith(f"DKMS could not build the driver for Linux 6.8.0-60:\n  {line}\n")
    assert advice in told
    assert "CC [M]" not in told


@pytest.mark.parametrize(
    ("system", "kernel", "package"),
    [
        ("ubuntu", "6.8.0-1067-azure", "linux-headers-6.8.0-1067-azure"),
        ("rhel", "5.14.0-570.12.1.el9_6.x86_64", "kernel-devel-5.14.0-570.12.1.el9_6.x86_64"),
        ("ol\nID_LIKE=fedora", "6.12.0-1.el9uek.x86_64", "kernel-uek-devel-6.12.0-1.el9uek.x86_64"),
        ("sles", "6.4.0-150700.53.3-default", "kernel-default-devel=6.4.0-150700.53.3.1"),
    ],
)
def test_the_headers_package_matches_the_exact_kernel(system, kernel, package):
    assert dkms.header_packages(System.parse(f"ID={system}"), kernel) == [package]


@pytest.mark.parametrize("conf", ["", "[main]\ngpgcheck=1\n", "# ours\n[main]\nexcludepkgs=foo*\n[extra]\n"])
def test_a_hold_in_dnf_conf_keeps_the_sites_own_lines(conf):
    held = packages.with_excludes(conf, ["kernel", "amdgpu-dkms"])
    assert "=amdgpu-dkms,kernel\n" in held
    assert held.count("excludepkgs") == 1
    assert packages.with_excludes(held, ["amdgpu-dkms", "kernel"]) == held
    assert packages.with_excludes(held, []) == (conf or "[main]\n")


def test_only_other_scripts_that_modprobe_amdgpu_count_as_loaders(tmp_path):
    files = {
        "etc/init.d/initamdgpu.sh": "sudo modprobe -r hyperv_drm\n  sudo modprobe amdgpu ip_block_mask=0x7f\n",
        "etc/cron.d/gpu": "@reboot root /sbin/modprobe -v amdgpu\n",
        "etc/rc.local": "# modprobe amdgpu\nmodprobe -r amdgpu\n",
        str(driver_load.UNIT.path): driver_load.UNIT_TEXT,
    }
    assert driver_load.other_loaders(write_files(tmp_path, files)) == ["/etc/cron.d/gpu", "/etc/init.d/initamdgpu.sh"]


def test_a_running_loader_script_is_waited_for_and_a_process_that_reads_it_is_not(tmp_path, monkeypatch):
    folder = str(write_files(tmp_path, {"extension-1.0/enable.sh": "echo; read line\n"}) / "extension")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": f"{folder}-1.0"}
    with subprocess.Popen(["cat", f"{folder}-1.0/enable.sh", "-"], **pipes) as reader:
        reader.stdout.readline()
        assert not driver_load.wait_for([folder])
    with subprocess.Popen(["sh", "-e", "./enable.sh"], **pipes) as script:
        script.stdout.readline()
        with monkeypatch.context() as impatient:
            impatient.setattr(driver_load, "OTHERS_WAIT_S", -1)
            with pytest.raises(InputError, match="still running"):
                driver_load.wait_for([folder])
        monkeypatch.setattr("time.sleep", lambda _s: script.communicate())
        assert driver_load.wait_for([folder])


def machine(root, device="0x74b5", files=(), tag=catalog.ASSET_TAG):
    write_node(root, "mi300x_virtual" if device == "0x74b5" else "radeon", "driver_unloaded")
    for gpu in root.glob("sys/bus/pci/devices/*/device"):
        gpu.write_text(gpu.read_text().replace("0x744c", device))
    return write_files(root, {"sys/class/dmi/id/chassis_asset_tag": f"{tag}\n", **dict(files)})


@pytest.mark.parametrize(
    ("device", "files", "series", "driver_from"),
    [
        ("0x74b5", {catalog.IMAGE_FILES[0]: ""}, "ND MI300X v5", "image"),
        ("0x73ae", {catalog.IMAGE_FILES[1]: '{"ROCM": "7.2"}'}, "NGads V620", "image"),
        ("0x7461", {catalog.IMAGE_FILES[1]: '{"CUDA": "13"}'}, "NVads V710 v5", None),
        ("0x7461", {f"{catalog.EXTENSION}-1.0.3/HandlerManifest.json": ""}, "NVads V710 v5", "extension"),
        ("0x7461", {catalog.EXTENSION_LOG: "left by one that was removed"}, "NVads V710 v5", None),
        ("0x744c", {}, None, None),
    ],
)
def test_an_azure_machine_is_identified_without_the_network(tmp_path, device, files, series, driver_from):
    changes = Changes(False)
    found = azure.describe(changes, None, machine(tmp_path, device, files))
    assert (found["azure"], found["series"], found["driver_from"], changes.warnings) == (True, series, driver_from, [])


@pytest.mark.parametrize(("device", "warned"), [("0x73ae", True), ("0x7461", False)])
def test_each_azure_series_has_its_own_supported_distributions(tmp_path, device, warned):
    root = machine(tmp_path, device, {"etc/os-release": "ID=almalinux\nVERSION_ID=9.7"})
    node = survey(str(root))
    assert bool(azure.against_system(azure.identify(node, root).series, node.machine)) == warned


@pytest.fixture
def service():
    with serve() as server:
        yield server


@pytest.mark.parametrize("path", ["/compute", "/whole"])
def test_the_metadata_service_names_the_size_whose_gpus_are_missing(tmp_path, service, monkeypatch, path):
    monkeypatch.setenv("http_proxy", service.url)  # through a proxy, the request would name the whole URL
    monkeypatch.setenv("no_proxy", "")
    changes = Changes(False)
    found = azure.describe(changes, service.url + path, machine(tmp_path, "0x744c"))
    assert (found["series"], found["size"], found["image"]) == ("ND MI300X v5", "Standard_ND96isr_MI300X_v5", "p:o")
    assert "has 8 MI300X, and the PCI bus shows 1" in changes.warnings[0]
    assert "secret" not in str(found)
    assert service.asked == [path]


@pytest.mark.parametrize(("path", "words"), [("/moved", "302"), ("/list", "no vmSize"), ("/page", "Expecting value")])
def test_a_bad_metadata_response_is_an_error_and_no_redirect_is_followed(tmp_path, service, path, words):
    with pytest.raises(InputError, match=f"{words}.*azure_gpu_metadata_url"):
        azure.describe(Changes(False), service.url + path, machine(tmp_path, "0x7461"))
    assert service.asked == [path]


def test_hyper_v_outside_azure_does_not_query_the_metadata_service(tmp_path, service):
    assert not azure.describe(Changes(False), f"{service.url}/compute", machine(tmp_path, "0x7461", tag="1234"))[
        "azure"
    ]
    assert service.asked == []
