"""The driver on one bare host, with real apt and DKMS. No module is ever loaded: /sys is simulated.

The tests run in order, since each needs the compiler and headers that the first one installs.
"""

import pytest

from tests.lab import Lab, amd_repository
from tests.lab.play import state
from tests.support import software
from tests.support.software import boot, finding, modprobe_calls, passed, refused, run_fix, show_driver, warnings

HELD = ["amdgpu-dkms", "amdgpu-dkms-firmware"]


@pytest.fixture(scope="module")
def host():
    with Lab() as lab:
        host = lab.add("node01", faults=["driver_unloaded"], mounts=software.MOUNTS)
        host.access = amd_repository.offer(host)
        software.stand_in_for_modprobe(host)
        yield host


def driver(host, **arguments):
    return software.module(host, "amdgpu_driver", **{**host.access, **arguments})


def built(host):
    return host.run("dkms status; /sbin/modinfo -F version amdgpu").stdout


def held(host):
    return host.run("apt-mark showhold").stdout.split()


def test_a_bad_version_a_wrong_key_and_secure_boot_are_refused_before_any_change(host):
    before = state(host)
    refused(driver(host, version="6.4"), "the MI355X needs 6.14.14")
    refused(driver(host, version="30.30.4", rocm_version="6.4.3"), "the MI355X needs 7.0.1")
    refused(driver(host, key_fingerprint=None), host.access["key_fingerprint"], "was not trusted")
    refused(driver(host, version="30.30.9"), "amdgpu/30.30.9/ubuntu", "Check amdgpu_driver_version")
    variable = host.node / "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
    variable.parent.mkdir(parents=True)
    variable.write_bytes(b"\6\0\0\0\1")
    refused(driver(host), "Secure Boot is on", "mokutil --import /var/lib/dkms/mok.pub")
    variable.unlink()
    dry = passed(driver(host, check_mode=True, version="32.10"))
    assert "ends at the driver 31.70" in warnings(dry)
    assert dry["actions"][-1] == "load amdgpu"
    assert state(host) == before


def test_a_bare_system_gets_its_driver_from_the_printed_fix(host):
    found = finding(host, "driver.loaded")
    assert found["status"] == "fail"
    assert "still loaded" not in run_fix(host, found["fix"], amdgpu_driver_version="30.20")
    assert "amdgpu/6.16.6-2255209.22.04" in built(host)
    assert modprobe_calls(host) == ["--ignore-install amdgpu"]
    assert held(host) == HELD
    boot(host)
    assert finding(host, "driver.loaded")["status"] == "pass"
    again = passed(driver(host, version="30.20.1", mirror="file:///gone"))
    assert (again["actions"], again["reboot_reasons"], again["release"]) == ([], [], "30.20.1")


def test_a_failed_build_shows_its_cause_and_the_old_driver_is_restored(host):
    result = driver(host, version=amd_repository.BROKEN)
    refused(result, "amdgpu.c:4", "drm_gone_in_this_kernel", "The driver 30.20.1 was put back")
    assert "drm_gone_in_this_kernel" in host.run("cat /var/log/gpuops-rocm-dkms.log").stdout
    assert built(host).split()[-2:] == ["installed", "6.16.6"]
    assert host.run("dpkg --audit").stdout == ""
    again = passed(driver(host))
    assert (again["actions"], again["reboot_reasons"], held(host)) == ([], [], HELD)


def test_an_upgrade_from_the_printed_fix_asks_for_a_reboot_until_the_node_reboots(host):
    found = finding(host, "driver.version", driver_version="6.16.13")
    assert found["status"] == "fail"
    assert passed(driver(host, check_mode=True, version="30.30.4"))["reboot_reasons"]
    reason = "The driver 30.30.4 is installed, but the module 6.16.6 is still loaded."
    assert reason in run_fix(host, found["fix"])
    again = passed(driver(host, version="30.30.4"))
    assert (again["actions"], again["reboot_reasons"], modprobe_calls(host)) == ([], [reason], [])
    assert len(built(host).splitlines()) == 2
    boot(host)
    assert finding(host, "driver.version", driver_version="6.16.13")["status"] == "pass"
    assert passed(driver(host, version="30.30.4"))["reboot_reasons"] == []


def test_a_package_hold_blocks_dist_upgrade_and_can_be_removed(host):
    control = "Package: amdgpu-dkms\nVersion: 1:9-1\nArchitecture: all\nFilename: ./newer.deb\nSize: 1\n"
    host.write("/srv/newer/Packages", control)
    host.write("/etc/apt/sources.list.d/newer.list", "deb [trusted=yes] file:/srv/newer ./\n")
    host.run("apt-get update")
    assert "Inst amdgpu-dkms" not in host.run("apt-get --simulate dist-upgrade").stdout
    passed(driver(host, hold=False, hold_kernel=True))
    assert held(host) == ["linux-headers-amd64"]
    assert "Inst amdgpu-dkms" in host.run("apt-get --simulate dist-upgrade").stdout
    passed(driver(host))
    assert held(host) == HELD


def test_a_blacklist_and_a_kernel_without_the_module_are_repaired(host):
    host.write("/etc/modprobe.d/cloud.conf", "blacklist amdgpu\r\n")
    host.run("dkms remove amdgpu/6.16.13-2341068.22.04 --all; mkdir -p /var/lib/dkms/amdgpu/6.7.0-1")
    host.run("ln -s /usr/src/amdgpu-6.7.0-1 /var/lib/dkms/amdgpu/6.7.0-1/source")
    show_driver(host, None)
    found = finding(host, "driver.loaded")
    assert "/etc/modprobe.d/cloud.conf blacklists it" in found["summary"]
    run_fix(host, found["fix"])
    assert modprobe_calls(host) == ["--ignore-install amdgpu"]
    assert built(host).split()[-2:] == ["installed", "6.16.13"]
    host.run("$(sed -n s/^ExecStart=//p /etc/systemd/system/multi-user.target.wants/gpuops-amdgpu.service)")
    assert modprobe_calls(host) == ["--ignore-install amdgpu"]
    assert host.run("cat /etc/modprobe.d/cloud.conf").stdout.strip() == "blacklist amdgpu"
    boot(host)
    assert finding(host, "driver.loaded")["status"] == "pass"
    assert passed(driver(host))["actions"] == []


def test_the_distributions_driver_replaces_amds_on_request(host):
    result = passed(driver(host, source="distribution"))
    assert result["reboot_reasons"] == [
        "The distribution's driver is installed, but the module 6.16.13 is still loaded."
    ]
    assert (host.run("dkms status").stdout, held(host)) == ("", [])
    assert "ok installed" in host.run("dpkg -s firmware-amd-graphics").stdout
    again = passed(driver(host, source="distribution"))
    assert (again["actions"], again["reboot_reasons"]) == ([], result["reboot_reasons"])


def test_a_failed_first_build_is_removed_and_the_loaded_driver_is_kept(host):
    host.run("rm -rf /run/gpuops-rocm")
    show_driver(host, "")
    refused(driver(host, version=amd_repository.BROKEN), "drm_gone_in_this_kernel", "was removed again")
    assert host.run("dpkg --audit; dkms status; grep -rl amdgpu /etc/apt/sources.list.d", check=False).stdout == ""
    again = passed(driver(host))
    assert (again["actions"], again["reboot_reasons"]) == ([], [])
