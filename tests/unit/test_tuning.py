"""host_tuning's live settings and its variables, on simulated trees."""

import json
import runpy

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.tuning.converge import converge
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load

from tests.sim import write_node
from tests.support.nodes import check, named

UNTUNED = ["numa_balancing", "deep_idle", "no_huge_pages", "arp_flux", "powersave", "acs_on"]
GOVERNOR = "sys/devices/system/cpu/cpu2/cpufreq/scaling_governor"
PORT = "sys/bus/pci/devices/0000:72:00.0"  # above the last MI300A


def tune(root, check_mode=False, **variables):
    given = load(["host_tuning"], {f"host_tuning_{name}": value for name, value in variables.items()}, lambda v: v)
    arguments = {name.removeprefix("host_tuning_"): v for name, v in given.items() if name.startswith("host_tuning_")}
    changes = Changes(check_mode)
    changes.result = converge(changes, root=str(root), **arguments)
    return changes


def contents(root):
    files = (path for path in root.rglob("*") if path.is_symlink() or path.is_file())
    return {str(path): path.readlink() if path.is_symlink() else path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("profile", "name", "actions"),
    [
        ("mi300x_single", "instinct", ["kernel.numa_balancing", "C2"]),
        ("mi300a", "mi300a", ["kernel.numa_balancing", "huge pages to always", "C2"]),
        ("mi300x_virtual", "virtual_machine", ["kernel.numa_balancing"]),
        ("radeon", "radeon", []),
    ],
)
def test_a_profile_sets_what_the_checks_demand_and_no_more(tmp_path, profile, name, actions):
    done = tune(write_node(tmp_path, profile, ["numa_balancing", "deep_idle", "no_huge_pages", "powersave"]))
    settings = [action for action in done.actions if action.startswith("set ")]
    assert done.result == {"profile": name, "reboot_reasons": []}
    assert len(settings) == len(actions) and all(words in action for words, action in zip(actions, settings))
    assert named(check(tmp_path)) == []


@pytest.mark.slow
def test_everything_is_set_once_survives_a_boot_and_can_be_undone(tmp_path):
    root = write_node(tmp_path / "node", "mi355x_roce", UNTUNED)
    everything = {"cpu_governor": "Performance", "disable_acs": "yes", "sysctls": {"net.ipv4.conf.ens1.rp_filter": "0"}}
    original = contents(root)
    planned = tune(root, check_mode=True, **everything).actions
    assert contents(root) == original
    assert tune(root, **everything).actions == planned
    assert named(check(root)) == []
    assert (root / GOVERNOR).read_text() == "performance\n"
    assert "net/ipv4/conf/rdma7/arp_ignore = 2\n" in (root / "etc/sysctl.d/zz-gpuops-rocm.conf").read_text()
    assert tune(root, **{**everything, "disable_acs": None}).actions == []

    booted = write_node(tmp_path / "booted", "mi355x_roce", ["deep_idle", "powersave", "acs_on"])
    program = runpy.run_path(str(root / "usr/local/lib/gpuops-rocm/host-tuning.py"))
    assert program["apply"](booted, json.loads((root / "etc/gpuops/host-tuning.json").read_text())) == []
    assert named(check(booted)) == []
    assert (booted / GOVERNOR).read_text() == "performance\n"

    tune(root, state="absent")
    assert contents(root) == original
    assert tune(root, state="absent").actions == []


def test_a_setting_that_is_dropped_gets_the_value_from_before_the_first_run(tmp_path):
    root = write_node(tmp_path, "mi300x_single", ["numa_balancing", "no_huge_pages"])
    tune(root, huge_pages="always")
    tune(root, huge_pages="never")
    tune(root, skip="numa_balancing, idle_states")
    assert (root / "sys/kernel/mm/transparent_hugepage/enabled").read_text() == "madvise\n"
    assert (root / "proc/sys/kernel/numa_balancing").read_text() == "1\n"
    assert not list((root / "etc").rglob("*gpuops*.*"))


def test_the_registers_of_another_device_at_the_same_address_are_left_alone(tmp_path):
    root = write_node(tmp_path, "mi300a", ["acs_on"])
    tune(root, disable_acs=True)
    (root / PORT / "device").write_text("0x1234\n")
    registers = (root / PORT / "config").read_bytes()
    assert registers[0x146] == 0x11
    tune(root, state="absent")
    assert (root / PORT / "config").read_bytes() == registers


@pytest.mark.parametrize(
    ("faults", "variables", "words"),
    [
        (["powersave"], {"cpu_governor": "ondemand"}, "offer performance, powersave"),
        (["gpu_passed_through"], {"disable_acs": True}, "gives a GPU to a virtual machine"),
        ([], {"cpu_governor": "a b"}, "Give one name"),
        ([], {"kernel_parameters": 'x="$(reboot)"'}, "letters, digits"),
        ([], {"kernel_parameters": ["--", "x"]}, "letters, digits"),
        ([], {"kernel_parameters": {"iommu": "pt"}}, "list of words"),
        ([], {"kernel_parameters": "x" * 2000}, "would not fit"),
        ([], {"sysctls": {"vm/../../../etc/passwd": 1}}, "such as vm.max_map_count"),
        ([], {"sysctls": {"vm.x": None}}, "whole number"),
        ([], {"skip": ["numa"]}, "numa_balancing"),
        ([], {"profile": "mi300"}, "mi300a"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, faults, variables, words):
    root = write_node(tmp_path, "mi300x_single", ["numa_balancing", *faults])
    before = contents(root)
    with pytest.raises(InputError, match=words):
        tune(root, **variables)
    assert contents(root) == before


def test_a_setting_that_cannot_be_applied_gives_a_warning(tmp_path):
    done = tune(write_node(tmp_path, "mi300x_single", ["cmdline_bare"]), cpu_governor="performance", sysctls={"a.b": 1})
    assert [warning.split(",")[0].split(".")[0] for warning in done.warnings] == [
        "The kernel has no a",
        "The kernel does not control the CPUs' frequency here",
        "Neither GRUB nor grubby was found",
    ]
    assert done.result["reboot_reasons"] == []


def test_a_damaged_record_is_not_overwritten(tmp_path):
    record = write_node(tmp_path, "radeon") / "var/lib/gpuops-rocm/host-tuning.json"
    record.parent.mkdir(parents=True)
    record.write_text('{"format": 1, "fou')
    with pytest.raises(InputError, match="is damaged"):
        tune(tmp_path, state="absent")
    assert record.read_text() == '{"format": 1, "fou'
