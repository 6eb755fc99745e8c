"""Real dnf and zypper install signed packages through the repository files that we write.

The host is Debian with another system's os-release. DKMS is a stand-in here; test_amdgpu_driver.py has the real one.
"""

import pytest

from tests.lab import Lab, amd_repository
from tests.support import software
from tests.support.mishaps import IMPATIENT, POWER_CUT, RELEASED, locked
from tests.support.software import passed, refused

SYSTEMS = {
    "dnf": ('ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.6"\n', "/etc/yum.repos.d"),
    "zypper": ('ID="sles"\nID_LIKE="suse"\nVERSION_ID="15.7"\n', "/etc/zypp/repos.d"),
}
UPGRADE = {"dnf": "dnf -y upgrade --refresh", "zypper": "zypper -n refresh -f; zypper -n update"}
# `dkms install --force -m amdgpu -v VERSION -k KERNEL` leaves this link, as dkms(8) does.
DKMS = """#!/bin/sh
mkdir -p /var/lib/dkms/amdgpu/$6/$8/x86_64 && ln -sfn $6/$8/x86_64 /var/lib/dkms/amdgpu/kernel-$8-x86_64
"""


@pytest.fixture(scope="module")
def debian():
    with Lab() as lab:
        host = lab.add("node01", mounts=software.MOUNTS)
        host.install("--no-install-recommends", "dnf", "zypper")
        host.access = amd_repository.offer(host, "--rpm")
        host.write("/usr/local/sbin/dkms", DKMS, 0o755)
        host.write("/etc/dnf/vars/releasever", "9\n")
        host.write("/etc/rpm/macros", "%_dbpath /var/lib/rpm\n")  # where zypper looks; Debian's is in the home folder
        host.run("mkdir -p /lib/modules/$(uname -r)/build; rm /etc/os-release")
        yield host


@pytest.fixture(params=SYSTEMS)
def host(request, debian):
    os_release, folder = SYSTEMS[request.param]
    debian.run("rm -rf /var/lib/{rpm,gpuops-rocm,dkms} /run/gpuops-rocm /opt/* /usr/src/amdgpu-*")
    debian.run(f"rm -f {folder}/*; rpm --import /srv/amd/rocm/rocm.gpg.key; rpm -i /srv/amd/system/*/filesystem-*")
    debian.run("rm -f /etc/zypp/locks; sed -i -e /exclude/d -e /gpuops/d /etc/dnf/dnf.conf")  # package holds
    debian.write("/etc/os-release", os_release)
    debian.write(f"{folder}/system.repo", "[system]\nname=system\nbaseurl=file:///srv/amd/system\ngpgcheck=1\n")
    debian.manager, debian.folder = request.param, folder
    return debian


def run(host, name, **arguments):
    return software.module(host, name, **{**host.access, **arguments})


def version(host, package):
    return host.run(f"rpm -q --queryformat '%{{VERSION}}' {package}").stdout


def test_the_driver_is_installed_downgraded_held_and_upgraded(host):
    assert passed(run(host, "amdgpu_driver", version="30.30.4"))["reboot_reasons"]
    assert (version(host, "amdgpu-dkms"), version(host, "dkms")) == ("6.16.13", "1")
    passed(run(host, "amdgpu_driver", version="30.20.1"))
    assert version(host, "amdgpu-dkms-firmware") == "30.20.1.0.30200100"
    assert passed(run(host, "amdgpu_driver", version="30.20.1"))["actions"] == []
    host.run(f"sed -i -e s/30.20.1/30.30.4/ -e s,el/9.6,el/9, {host.folder}/gpuops-rocm-amdgpu.repo")
    host.run(UPGRADE[host.manager])
    assert version(host, "amdgpu-dkms") == "6.16.6"
    passed(run(host, "amdgpu_driver", hold=False))
    host.run(UPGRADE[host.manager])
    assert version(host, "amdgpu-dkms") == "6.16.13"


def test_rocm_is_installed_from_either_stream(host):
    host.run("mv /srv/amd/graphics /srv/amd/gone")
    result = run(host, "rocm_sdk", version="7.2.4", modules=False)
    host.run("mv /srv/amd/gone /srv/amd/graphics")
    refused(
        result, "graphics packages were not found", {"dnf": "CodeReady Builder", "zypper": "Package Hub"}[host.manager]
    )
    passed(run(host, "rocm_sdk", version="7.2.4", modules=False))
    assert version(host, amd_repository.MESA) == "7.2.4"
    assert host.run("/opt/rocm/bin/hipconfig; ls /opt/rocm/bin/hipcc").stdout.split()[0] == "7.2.4"
    assert passed(run(host, "rocm_sdk", version="7.2.4", modules=False))["actions"] == []
    core = {"version": "10.0.0", "profile": "runtime", "modules": False}
    refused(run(host, "rocm_sdk", **core), "beside rocm-core7.2.4")
    passed(run(host, "rocm_sdk", **core, allow_replace=True))
    assert host.run("bash -lc hipconfig").stdout == "10.0.0\n"
    assert "not installed" in host.run("rpm -q rocm7.2.4", check=False).stdout


def sdk(host, release, **arguments):
    return run(host, "rocm_sdk", version=release, modules=False, **arguments)


def test_a_wrong_key_and_a_held_lock_are_named_and_the_next_run_converges(host):
    refused(sdk(host, "7.2.4", key_fingerprint="AB" * 20), "was not trusted")
    assert host.run(f"ls {host.folder}").stdout == "system.repo\n"
    with locked(host, "/var/lib/rpm/.rpm.lock"):
        refused(sdk(host, "10.0.0", before=IMPATIENT), "Could not install libatomic", "held the package lock")
        refused(sdk(host, "7.2.4", before=IMPATIENT), "Could not import AMD's key", "held the package lock")
        passed(sdk(host, "7.2.4", before=RELEASED))
        assert host.run("ls /run/locked", check=False).returncode
    assert host.run("/opt/rocm/bin/hipconfig").stdout == "7.2.4\n"


def test_a_full_disk_is_named_and_the_next_run_converges(host):
    host.run("mount -t tmpfs -o size=1m small /opt")
    try:
        refused(sdk(host, "7.2.4"), "a disk is full")
        host.run("mount -o remount,size=64m /opt")
        passed(sdk(host, "7.2.4"))
        assert host.run("/opt/rocm/bin/hipconfig; ls /opt/rocm/bin").stdout.split() == ["7.2.4", "hipcc", "hipconfig"]
    finally:
        host.run("umount /opt")


def test_an_upgrade_that_is_killed_is_finished_by_the_next_run(host):
    passed(run(host, "amdgpu_driver", version="30.20.1"))
    host.write(amd_repository.HOOK, POWER_CUT)
    assert run(host, "amdgpu_driver", version="30.30.4") is None
    assert len(host.run("rpm -q amdgpu-dkms").stdout.split()) == 2
    passed(run(host, "amdgpu_driver", version="30.30.4"))
    assert (version(host, "amdgpu-dkms"), version(host, "amdgpu-dkms-firmware")) == ("6.16.13", "30.30.4.0.30300400")
    assert passed(run(host, "amdgpu_driver", version="30.30.4"))["actions"] == []


def test_a_patch_release_that_is_killed_halfway_is_finished_by_the_next_run(host):
    passed(sdk(host, "10.0.0", profile="runtime"))
    host.write(amd_repository.HOOK, POWER_CUT)
    assert sdk(host, "10.0.1", profile="runtime") is None
    assert version(host, "amdrocm10.0-gfx950") == "10.0.0"
    passed(sdk(host, "10.0.1", profile="runtime"))
    assert (version(host, "amdrocm-base10.0"), version(host, "amdrocm10.0-gfx950")) == ("10.0.1", "10.0.1")
    assert passed(sdk(host, "10.0.1", profile="runtime"))["actions"] == []


def test_a_killed_upgrade_can_be_rolled_back(host):
    passed(run(host, "amdgpu_driver", version="30.20.1"))
    host.write(amd_repository.HOOK, POWER_CUT)
    assert run(host, "amdgpu_driver", version="30.30.4") is None
    passed(run(host, "amdgpu_driver", version="30.20.1"))
    assert (version(host, "amdgpu-dkms"), version(host, "amdgpu-dkms-firmware")) == ("6.16.6", "30.20.1.0.30200100")
    passed(sdk(host, "10.0.0", profile="runtime"))
    host.write(amd_repository.HOOK, POWER_CUT)
    assert sdk(host, "10.0.1", profile="runtime") is None
    passed(sdk(host, "10.0.0", profile="runtime"))
    assert (version(host, "amdrocm-base10.0"), version(host, "amdrocm10.0-gfx950")) == ("10.0.0", "10.0.0")
    assert host.run("/opt/rocm/core-10.0/bin/hipconfig").stdout == "10.0.0\n"
    assert passed(sdk(host, "10.0.0", profile="runtime"))["actions"] == []


def test_a_run_that_ends_between_erasing_and_installing_is_finished_too(host):
    passed(sdk(host, "10.0.0", profile="runtime"))
    host.write(amd_repository.HOOK, POWER_CUT)
    assert sdk(host, "10.0.1", profile="runtime") is None
    host.run("rpm --erase --nodeps amdrocm-base10.0-10.0.0")
    passed(sdk(host, "10.0.1", profile="runtime"))
    assert version(host, "amdrocm10.0-gfx950") == "10.0.1"


@pytest.mark.parametrize("host", ["dnf"], indirect=True)
def test_a_release_with_no_rhel_repository_names_both_paths_tried(host):
    refused(run(host, "amdgpu_driver", version="31.50.0"), "31.50/el/9.6/main", "31.50/el/9/main")


@pytest.mark.parametrize("host", ["dnf"], indirect=True)
def test_docker_on_rhel_10_gets_its_modules_for_this_kernel_and_the_next(host):
    def engine(running="55", check_mode=False):
        uname = f"os.uname = lambda u=os.uname(): os.uname_result([*u[:2], '6.12.0-{running}.el10.noarch', *u[3:]])"
        return passed(software.module(host, "container_engine", check_mode, f"import os; {uname}"))

    for program in ("docker", "dockerd"):
        host.write(f"/usr/local/bin/{program}", "#!/bin/sh\necho Docker version 29.6.2\n", 0o755)
    host.run("rpm -i /srv/amd/system/*/kernel-core-*; touch /boot/vmlinuz-6.12.0-211.el10.noarch")
    host.run("echo installonlypkgs=kernel-modules-extra >> /etc/dnf/dnf.conf")  # RHEL's package says so itself
    try:
        assert engine()["actions"] == []
        host.run("sed -i s/9.6/10.2/ /etc/os-release; mv /srv/amd/system /srv/amd/gone")
        lacking = engine()
        host.run("mv /srv/amd/gone /srv/amd/system")
        assert not lacking["changed"] and "Docker may not start on Linux 6.12.0-55" in software.warnings(lacking)
        wanted = [f"install kernel-modules-extra-6.12.0-{build}.el10.noarch" for build in (55, 211)]
        assert engine(check_mode=True)["actions"] == engine()["actions"] == wanted
        assert engine()["actions"] == engine("300")["actions"] == []
    finally:
        host.run("rm /usr/local/bin/docker{,d} /boot/vmlinuz-6.12.0-211.el10.noarch")


def test_a_role_installs_its_tools_with_no_other_collection(host):
    assert passed(software.module(host, "packages", names=["dkms"]))["actions"] == ["install dkms"]
    assert version(host, "dkms") == "1"
    assert passed(software.module(host, "packages", names=["dkms"]))["actions"] == []
