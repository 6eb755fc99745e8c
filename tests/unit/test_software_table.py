"""The compatibility table, AMD's addresses and names, and the variables that choose among them."""

import re

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.versions import older
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import amd_repository
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.driver_package import release_of
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog import compatibility, gpus, repositories, software
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog.compatibility import Machine
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.software import get_rocm
from ansible_collections.gpuops.rocm.plugins.module_utils._system.packages import System
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.placement import devices
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.primus import upstream
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.pytorch.converge import _image_warnings
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load

from tests.sim import write_node
from tests.support.ansible import CHECKOUT
from tests.support.nodes import check, complaints, named

LIKE = {"centos": "rhel", "linuxmint": "ubuntu debian", "rocky": "rhel", "almalinux": "rhel", "ol": "fedora"}
# As on AMD's install pages. For each system: the driver's folder, that of ROCm up to 7.2, the Core SDK's, the suite.
DOCUMENTED = {
    "ubuntu 22.04": ("ubuntu", "apt/{}", "ubuntu2204", "jammy"),
    "ubuntu 24.04": ("ubuntu", "apt/{}", "ubuntu2404", "noble"),
    "ubuntu 26.04": ("ubuntu", None, "ubuntu2604", "resolute"),
    "debian 12": ("ubuntu", "apt/{}", "debian12", "jammy"),
    "debian 13": ("ubuntu", "apt/{}", "debian13", "noble"),
    "rhel 8.10": ("el/8.10/main/x86_64", "el8/{}/main", "rhel8/x86_64", ""),
    "rhel 9.4": ("el/9.4/main/x86_64", "el9/{}/main", "rhel9/x86_64", ""),
    "rhel 9.6": ("el/9.6/main/x86_64", "el9/{}/main", "rhel9/x86_64", ""),
    "rhel 10.0": ("el/10/main/x86_64", "el10/{}/main", "rhel10/x86_64", ""),
    "rocky 9.7": ("el/9.7/main/x86_64", "el9/{}/main", "rhel9/x86_64", ""),
    "ol 8.10": ("el/8/main/x86_64", "el8/{}/main", "rhel8/x86_64", ""),
    "ol 9.7": ("el/9.7/main/x86_64", "el9/{}/main", "rhel9/x86_64", ""),
    "ol 10.1": ("el/10/main/x86_64", "el10/{}/main", "rhel10/x86_64", ""),
    "sles 15.7": ("sle/15.7/main/x86_64", "zyp/{}/main", "sles15/x86_64", ""),
    "sles 16.0": ("sle/16.0/main/x86_64", None, "sles16/x86_64", ""),
}
# A folder is named after its release, without a trailing .0.
DRIVER_FOLDERS = {"6.4.4": "6.4.4", "30.10.0": "30.10", "30.30.4": "30.30.4", "31.20.0": "31.20", "31.50.0": "31.50"}
ROCM_FOLDERS = {**{each: each for each in software.ROCM if older(each, "7.3")}, "7.0.0": "7.0", "7.2.0": "7.2"}


def platform(system, codename=""):
    name, version = system.split()
    text = f'ID={name}\r\nID_LIKE="{LIKE.get(name, "")}"\r\nVERSION_ID="{version}"\r\nUBUNTU_CODENAME={codename}'
    return amd_repository.platform(System.parse(text))


def urls(location):
    return f"{location.site}/{location.path}", f"{location.site}/{location.key_path}"


@pytest.mark.parametrize("system", DOCUMENTED)
def test_the_addresses_are_the_documented_ones(system):
    driver, legacy, core, suite = DOCUMENTED[system]
    here, key = platform(system), "https://repo.radeon.com/rocm/rocm.gpg.key"
    for release, folder in DRIVER_FOLDERS.items():
        assert urls(repositories.driver(here, release)) == (f"https://repo.radeon.com/amdgpu/{folder}/{driver}", key)
    assert repositories.driver(here, "31.50.0").suite == suite
    for release, folder in ROCM_FOLDERS.items() if legacy else ():
        assert urls(repositories.rocm(here, release)) == (f"https://repo.radeon.com/rocm/{legacy.format(folder)}", key)
    top = "https://repo.amd.com/rocm/packages-multi-arch"
    assert urls(repositories.rocm(here, "7.14.0")) == (f"{top}/{core}", f"{top}/gpg/rocm.gpg")
    top = "https://stable.repo.amd.com/rocm"
    assert urls(repositories.rocm(here, "10.0.0")) == (f"{top}/core/packages/{core}", f"{top}/gpg/packages.gpg")
    refusals = [each.known_bad for each in compatibility.against_rocm(Machine((), *system.split()), "7.2.4", None)]
    assert refusals == ([] if legacy else [True])


@pytest.mark.parametrize(
    ("system", "release", "path"),
    [
        ("ubuntu 24.04", "7.2.0", "graphics/7.2/ubuntu"),
        ("debian 12", "7.2.2", "graphics/7.2.1/ubuntu"),
        ("rhel 8.10", "7.2.1", "graphics/7.2.1/el/8/main/x86_64"),
        ("rocky 9.6", "7.1.0", "graphics/7.1/el/9.6/main/x86_64"),
        ("rhel 10.1", "7.2.1", "graphics/7.2.1/el/10/main/x86_64"),
        ("sles 15.7", "7.0.2", "graphics/7.0.2/sle/15.7/main/x86_64"),
        ("rhel 9.6", "6.4.4", "amdgpu/6.4.4/el/9.6/main/x86_64"),
    ],
)
def test_the_graphics_repository_follows_the_system_and_release(system, release, path):
    assert urls(repositories.graphics(platform(system), release))[0] == f"https://repo.radeon.com/{path}"


@pytest.mark.parametrize(
    ("system", "folders"),
    [("rhel 9.8", "9.8 9"), ("rocky 10.2", "10 10.2"), ("rhel 11.0", "11 11.0"), ("centos 9", "9")],
)
def test_both_names_of_rhels_folder_are_tried(system, folders):
    here = platform(system)
    for location in (repositories.driver(here, "31.70.0"), repositories.graphics(here, "7.2.4")):
        assert [path.split("/")[3] for path in (location.path, *location.other_paths)] == folders.split()


@pytest.mark.parametrize(
    ("system", "release", "url"),
    [
        ("ubuntu 24.04", "7.14.0", "https://repo.amd.com/rocm/rvs/packages/deb"),
        ("rhel 9.6", "7.14.0", "https://repo.amd.com/rocm/rvs/packages/rpm/x86_64"),
        ("ubuntu 26.04", "10.2.0", "https://stable.repo.amd.com/rocm/extras/rvs/packages/ubuntu2604"),
        ("rocky 9.8", "10.0.0", "https://stable.repo.amd.com/rocm/extras/rvs/packages/rhel9/x86_64"),
    ],
)
def test_the_rvs_repository_of_the_core_sdk_follows_the_system_and_release(system, release, url):
    here = platform(system)
    assert urls(repositories.rvs(here, release)) == (url, urls(repositories.rocm(here, release))[1])


def test_every_system_that_amd_packages_for_has_documented_addresses():
    covered = {software.system(*system.split()) for system in DOCUMENTED}
    assert [each.id for each in software.SYSTEMS if each not in covered] == ["azurelinux"]
    assert platform("linuxmint 22.1", "noble") == platform("ubuntu 24.04")


@pytest.mark.parametrize(
    ("release", "profile", "targets", "names", "prefix"),
    [
        ("7.2.0", "full", ["gfx942"], "rocm7.2.0", "/opt/rocm-7.2.0"),
        ("6.4.3", "runtime", [], "rocm-hip-runtime6.4.3 amd-smi-lib6.4.3", "/opt/rocm-6.4.3"),
        ("7.2.4", "libraries", [], "rocm-hip-libraries7.2.4 amd-smi-lib7.2.4", "/opt/rocm-7.2.4"),
        ("10.0.0", "libraries", ["gfx942"], "amdrocm10.0-gfx942", "/opt/rocm/core-10.0"),
        ("7.14.0", "full", ["gfx1030"], "amdrocm-core-sdk7.14-gfx1030", "/opt/rocm/core-7.14"),
        ("10.0.0", "runtime", ["gfx950", "gfx942"], "amdrocm10.0-gfx942 amdrocm10.0-gfx950", "/opt/rocm/core-10.0"),
        ("10.0.0", "runtime", ["gfx942", "gfx1300"], "amdrocm10.0", "/opt/rocm/core-10.0"),
        ("10.0.0", "full", [], "amdrocm-core-sdk10.0", "/opt/rocm/core-10.0"),
    ],
)
def test_the_package_names_are_the_documented_ones(release, profile, targets, names, prefix):
    assert repositories.rocm_packages(release, profile, targets) == names.split()
    assert repositories.rocm_prefix(release) == prefix


@pytest.mark.parametrize(
    ("package", "firmware", "release"),
    [
        ("1:6.7.0.60103-1787201.22.04", "", "6.1.3"),
        ("1:6.10.5.60302-2109964.22.04", "1:6.10.5.60302-2109964.22.04", "6.3.2"),
        ("1:6.14.14.30100100-2212064.24.04", "", "30.10.1"),
        ("6.14.14-2226257.el10", "30.10.2.0.3010200-2226257.el10", "30.10.2"),
        ("6.14.14-2226257.el10", "", "30.10"),
        ("1:6.19.14.31400000-2364437.24.04", "1:31.40.0.0.31400000-2364437.24.04", "31.40.0"),
        ("1:8.0-custom", "", None),
    ],
)
def test_a_packages_release_is_read_from_real_versions(package, firmware, release):
    assert release_of({"amdgpu-dkms": package, "amdgpu-dkms-firmware": firmware}) == release


def machine(model="MI300X", system="ubuntu 24.04", kernel="6.8.0-60-generic"):
    return Machine((model,), *system.split(), (kernel,))


@pytest.mark.parametrize(
    ("node", "driver", "rocm", "known_bad", "words"),
    [
        (machine(), "30.30.3", "7.2.0", None, ""),
        (machine(), "30.30.3", "10.0.1", None, ""),
        (machine(kernel="6.17.0-8-generic"), "30.30.4", None, None, ""),
        (machine(), "30.30.3", "6.2.4", True, "for ROCm 6.3 to 10.2"),
        (machine(), "6.3.3", "7.1.1", True, "for ROCm 6.1 to 7.0"),
        (machine(), "6.4.3", "11.0.0", True, "not for 11.0.0"),
        (machine("MI325X"), "6.2.4", None, True, "needs 6.10.5"),
        (machine(kernel="6.17.0-6-generic"), "6.4.4", None, True, "does not build"),
        (machine(kernel="6.17.0-6-generic"), "30.10.2", None, False, "up to Linux 6.14"),
        (machine(system="rhel 9.7"), "30.30.4", None, None, ""),
        (machine(system="rhel 9.7"), "6.4.4", None, False, "no driver before 30.10.3 for rhel 9.7"),
        (machine(system="rocky 9.8"), "30.30.4", None, False, "no driver before 31.40 for rocky 9.8"),
        (machine(), "31.30.0", "10.0.0", None, ""),
        (machine(), "31.50.0", "7.2.4", None, ""),
        (machine(), "31.50.0", "6.4.4", True, "for ROCm 7.0 to 10.2"),
        (machine(system="ubuntu 26.04"), "30.30.4", None, True, "no packages"),
        (machine(), "30.30.3", "10.2.0", None, ""),
        (machine(), "31.60.0", "10.1.0", None, ""),
        (machine(), "31.70.0", "10.2.0", None, ""),
        (machine(), "30.10.3", "10.2.0", True, "not for 10.2.0"),
        (machine("RX 9070"), "30.30.4", "10.2.0", False, "For Radeon cards"),
        (machine("RX 9070"), "31.40.1", "10.2.0", None, ""),
        (machine(), "30.20.1", None, False, "keep GPU memory"),
        (machine(), "30.30.3", "10.3.0", False, "ends at ROCm 10.2"),
        (machine(), "31.30.0", "7.2.4", False, "Our table has the driver 31.30"),
        (machine(), "32.10.0", "7.2.4", False, "ends at the driver 31.70"),
        (machine(kernel="6.18.2"), "30.30.4", None, False, "up to Linux 6.17"),
    ],
)
def test_a_known_bad_pair_is_distinguished_from_one_that_the_table_does_not_cover(node, driver, rocm, known_bad, words):
    found = list(compatibility.against_driver(node, driver, rocm))
    assert [each.known_bad for each in found] == ([] if known_bad is None else [known_bad])
    assert all(words in each.text for each in found)


@pytest.mark.parametrize(
    ("node", "rocm", "best"),
    [
        (machine(), None, "30.30.4"),
        (machine(), "6.1.2", "6.4.4"),
        (machine(system="rhel 9.7"), None, "30.30.4"),
        (machine(system="rhel 9.8"), "7.2.4", "31.50.0"),
        (machine(system="ol 9.9"), None, "31.50.0"),
        (machine(system="rhel 10.1"), None, "30.30.4"),
        (machine(system="rhel 10.2"), None, "31.50.0"),
        (machine(system="ubuntu 26.04", kernel="7.0.0-22-generic"), None, "31.50.0"),
        (machine("MI355X"), "6.2.4", "30.10.3"),
        (machine("RX 9070"), "10.2.0", "31.50.0"),
        (machine(kernel="7.2.1"), "7.2.4", "31.70.0"),
        (machine(kernel="7.9.0"), "7.2.4", "31.70.0"),
        (machine(system="rhel 11.0"), None, "31.70.0"),
    ],
)
def test_the_default_driver_fits_the_node(node, rocm, best):
    assert compatibility.best_driver(node, rocm) == best


@pytest.mark.parametrize("model", [model.name for model in gpus.MODELS])
def test_each_gpu_has_a_driver_and_a_rocm_on_each_of_its_systems(model):
    for system in compatibility.systems_for(Machine((model,))):
        node = Machine((model,), system.id, system.release)
        driver = software.driver_of_release(compatibility.best_driver(node, None))
        assert list(compatibility.against_rocm(node, compatibility.best_rocm(node, driver, None), driver)) == []


@pytest.mark.parametrize(
    ("module", "release"),
    [
        ("6.18.4", "31.10"),
        ("6.19.0", "31.20"),
        ("6.19.4", "31.30"),
        ("6.19.14", "31.40"),
        ("7.1.3.31500000", "31.50"),
        ("7.1.9.31600000", "31.60"),
        ("7.2.3.31700000", "31.70"),
    ],
)
def test_the_driver_release_is_found_from_the_modules_version(module, release):
    assert software.driver_of_module(module).release == release


def test_a_series_stands_for_its_last_patch():
    assert [software.exact_rocm(each) for each in ("6.1", "6.4", "7.0")] == ["6.1.5", "6.4.4", "7.0.3"]


def test_the_manual_shows_the_table_as_it_is():
    page = (CHECKOUT / "docs/driver-and-rocm.md").read_text()
    assert software.DATE in page
    for each in software.DRIVERS:
        span = " to ".join(dict.fromkeys([each.oldest_rocm, each.newest_rocm]))
        assert f"| {each.latest} | {each.module} | {span} | {each.newest_kernel} | {each.broken_kernel or ''}" in page


def settings(**variables):
    return load(["azure_gpu", "amdgpu_driver", "rocm_sdk"], variables, lambda value: value)


@pytest.mark.parametrize(
    ("profile", "faults", "expect", "fix"),
    [
        ("mi355x", "driver_unloaded", {}, "-t amdgpu_driver"),
        ("mi355x", "blacklisted_at_boot", {}, "-t amdgpu_driver"),
        ("mi355x", "driver_old", {}, "-t amdgpu_driver -e amdgpu_driver_version=30.30.4"),
        ("mi355x", "driver_inbox", {"driver_version": "6.14"}, "-t amdgpu_driver -e amdgpu_driver_version=30.10.3"),
        ("mi300x", "driver_old rocm_core_sdk", {}, "-t amdgpu_driver -e amdgpu_driver_version=30.30.4"),
        ("mi355x", "rocm_6", {}, "-t rocm_sdk -e rocm_sdk_version=7.2.4"),
        ("mi355x", "", {"rocm_version": 10}, "-t rocm_sdk -e rocm_sdk_version=10.2.0"),
    ],
)
def test_a_findings_fix_is_a_command_that_the_role_accepts(tmp_path, profile, faults, expect, fix):
    result = check(write_node(tmp_path, profile, faults.split()), expect=expect, checks=["driver.*", "rocm.version"])
    assert {each["fix"] for each in complaints(result)} == {f"ansible-playbook site.yml -i INVENTORY -l HOST {fix}"}
    chosen = dict(re.findall(r"-e (\w+)=(\S+)", fix))
    assert chosen.items() <= settings(**chosen).items()


def node_with(root, profile, module=None, rocm=None, system=None):
    write_node(root, profile)
    if module:
        (root / "sys/module/amdgpu/version").write_text(f"{module}\n")
    if rocm:
        (root / "opt/rocm/.info").mkdir(parents=True, exist_ok=True)
        (root / "opt/rocm/.info/version").write_text(f"{rocm}\n")
    if system:
        (root / "etc/os-release").write_text("ID={}\nVERSION_ID={}\n".format(*system.split()))
    return root


@pytest.mark.parametrize(
    ("newer", "ends"),
    [
        ({"module": "7.2.3.31700000", "rocm": "10.2.0"}, []),
        ({"module": "7.2.3.31700000", "rocm": "7.2.4"}, ["driver.version"]),
        ({"module": "7.4.1.32100000", "rocm": "10.2.0"}, ["driver.version"]),
        ({"rocm": "11.0.0"}, ["driver.version", "rocm.version"]),
        ({"system": "ubuntu 28.04"}, ["os.support"]),
        ({"system": "almalinux 11.0"}, ["os.support"]),
        ({"system": "rhel 10.9"}, []),
    ],
)
def test_a_release_newer_than_our_table_gets_every_check_and_no_warning(tmp_path, newer, ends):
    def run(name, **releases):
        return check(node_with(tmp_path / name, "mi300x_single", **releases), skip=["rocm.runtime"])

    usual, found = run("usual", rocm="7.2.4"), run("newer", **{"rocm": "7.2.4", **newer})
    assert complaints(found) == complaints(usual) == []
    assert [each["check"] for each in found["findings"]] == [each["check"] for each in usual["findings"]]
    assert [each["check"] for each in found["findings"] if "Our table" in each["summary"]] == ends


@pytest.mark.parametrize("system", ["ubuntu 20.04", "ubuntu 25.10", "fedora 45"])
def test_an_unlisted_system_that_is_not_newer_than_the_table_still_warns(tmp_path, system):
    assert named(check(node_with(tmp_path, "mi300x_single", system=system))) == [("os.support", "warn")]


def test_the_driver_that_leaks_gpu_memory_warns_and_is_not_advised(tmp_path):
    [found] = complaints(check(node_with(tmp_path, "mi300x_single", "6.16.6"), expect={"driver_version": "6.16.6"}))
    assert (found["check"], found["status"]) == ("driver.version", "warn")
    assert "rocm-systems#8263" in found["summary"] and found["fix"].endswith("amdgpu_driver_version=30.30.4")


@pytest.mark.parametrize(
    ("profile", "rocm", "warns"),
    [
        ("radeon_pair", "7.2.4", True),
        ("radeon_pair", "7.2.0", False),
        ("radeon_pair", "7.14.0", False),
        ("radeon", "7.2.4", False),
        ("mi300a", "7.2.4", False),
    ],
)
def test_rocm_7_2_warns_only_on_a_pair_of_radeons(tmp_path, profile, rocm, warns):
    image = f"docker.io/rocm/pytorch:rocm{rocm}_ubuntu24.04"
    root = node_with(tmp_path, profile, rocm=rocm)
    found = complaints(check(root, checks=["rocm.version", "container.image"], images=[image]), ["warn"])
    assert [each["check"] for each in found] == ["rocm.version", "container.image"] * warns
    assert all(each["fix"].endswith("rocm_sdk_version=7.1.1") for each in found[:1])
    workspace = {"name": "a", "method": "container", "image": image, "devices": ["all"]}
    assert bool(_image_warnings(workspace, devices.read(str(root)))) == warns


@pytest.mark.parametrize("bad", software.BAD_RELEASES, ids=lambda bad: bad.source)
def test_a_bad_release_is_in_the_manual_and_is_never_advised(bad):
    assert bad.source in (CHECKOUT / "docs/driver-and-rocm.md").read_text()
    node = machine()._replace(targets=(bad.pair_of,) * 2)
    if bad.part == "driver":
        advised = [compatibility.best_driver(node, rocm) for rocm in software.ROCM]
    else:
        advised = [compatibility.best_rocm(node, driver, "7.2.4") for driver in software.DRIVERS]
        advised.append(software.exact_rocm(re.search(r"version=(\S+)", str(get_rocm([{"gfx": bad.pair_of}] * 2)))[1]))
    assert [each for each in advised if any(compatibility.reported(bad.part, each, node.targets))] == []


@pytest.mark.parametrize(("profile", "status"), [("radeon", "warn"), ("mi300x_single", "pass")])
def test_a_system_is_supported_for_some_gpus_only(tmp_path, profile, status):
    (write_node(tmp_path, profile) / "etc/os-release").write_text("ID=debian\nVERSION_ID=13\n")
    assert [each["status"] for each in check(tmp_path, checks=["os.support"])["findings"]] == [status]


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("amdgpu_driver_version", " 30.30.4\r\n", "30.30.4"),
        ("amdgpu_driver_version", "6.4", "6.4"),
        ("amdgpu_driver_source", "AMD", "amd"),
        ("amdgpu_driver_late_load", "no", False),
        (
            "amdgpu_driver_parameters",
            {"noretry": True, "ip_block_mask": 0x7F},
            {"noretry": "1", "ip_block_mask": "127"},
        ),
        ("rocm_sdk_extra_versions", "7.1.1, 7.0.2", ["7.1.1", "7.0.2"]),
        ("rocm_sdk_extra_versions", ["7.2.4"], []),
    ],
)
def test_variables_are_read_as_people_type_them(name, typed, meant):
    assert settings(rocm_sdk_version="7.2.4", **{name: typed})[name] == meant


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"amdgpu_driver_version": 30.3}, "in quotes"),
        ({"amdgpu_driver_version": "latest"}, "amdgpu_driver_version"),
        ({"amdgpu_driver_version": "6.16.13"}, "module version of the release 30.30"),
        ({"amdgpu_driver_version": "7.2.0"}, "a release of ROCm"),
        ({"amdgpu_driver_version": "7.1"}, "a release of ROCm"),
        ({"amdgpu_driver_version": "30.30", "amdgpu_driver_source": "distribution"}, "Unset one"),
        ({"amdgpu_driver_version": "6.2", "rocm_sdk_version": "7.2"}, "for ROCm 6.0 to 7.0"),
        ({"amdgpu_driver_parameters": {"a": "1\ninstall amdgpu /bin/sh"}}, "amdgpu_driver_parameters"),
        ({"amdgpu_driver_mirror": "https://user:secret@mirror"}, "no login"),
        ({"rocm_sdk_mirror": "http://mirror\nTrusted: yes"}, "rocm_sdk_mirror"),
        ({"rocm_sdk_proxy": "user:secret@proxy:3128"}, "rocm_sdk_proxy"),
        ({"rocm_sdk_key_fingerprint": "1A693C5C"}, "40 hex digits"),
        ({"rocm_sdk_version": 7}, "two or three numbers"),
        ({"rocm_sdk_version": "7.2", "rocm_sdk_extra_versions": 7.1}, "in quotes"),
        ({"rocm_sdk_extra_versions": ["7.2"]}, "needs rocm_sdk_version"),
        ({"rocm_sdk_version": "7.2", "rocm_sdk_extra_versions": ["10.0"]}, "one stream"),
        ({"rocm_sdk_version": "10.0.0", "rocm_sdk_extra_versions": ["10.0.1"]}, "share a folder"),
        ({"azure_gpu_metadata_url": "file:///etc/passwd"}, "azure_gpu_metadata_url"),
    ],
)
def test_a_bad_variable_is_refused_with_its_cause(variables, words):
    with pytest.raises(InputError, match=words) as caught:
        settings(**variables)
    assert "secret" not in str(caught.value)


def test_a_later_primus_has_the_images_that_its_release_notes_name():
    images = [upstream.image("v26.8", backend) for backend in ("torchtitan", "maxtext")]
    assert images == ["docker.io/rocm/primus:v26.8", "docker.io/rocm/jax-training:maxtext-v26.8"]
