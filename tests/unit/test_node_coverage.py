"""Each fault that four other tools read from a node is named by one of our checks, or docs/coverage.md says why not.

guide: ROCm/system-acceptance-docs, docs/common/health-checks.md. cvs: ROCm/cvs at dddd9143.
scraper: amd/node-scraper at c393416. azure: Azure/azurehpc-health-checks at 0e0a1ac, for the MI200 and MI300X.
The kernel log has its own tests.
"""

import re

import pytest

from tests import public_names
from tests.sim import write_node
from tests.support import fleet
from tests.support.ansible import CHECKOUT
from tests.support.nodes import check, named

# fmt: off
# The tools that read it, the fault, our finding, and the rocm_expect that the finding needs.
IN_ONE_READING = [
    ("guide cvs scraper", "old_system", "os.support warn", {}),
    ("guide cvs scraper", "cmdline_bare", "kernel.cmdline warn", {}),
    ("guide cvs scraper", "numa_balancing", "host.tuning warn", {}),
    ("guide cvs azure", "memory_lost", "host.memory fail", {"host_memory": "3TB"}),
    ("scraper", "memory_low", "host.memory warn", {}),
    ("scraper", "", "host.disk fail", {"disk_free": "1T"}),
    ("guide cvs scraper azure", "gpu_off_bus", "gpu.count fail", {}),
    ("cvs azure", "gpu_missing", "gpu.count fail", {}),
    ("scraper", "", "gpu.count fail", {"model": "MI300X"}),
    ("scraper", "fewer_compute_units", "gpu.count fail", {}),
    ("cvs scraper", "driver_unloaded", "driver.loaded fail", {}),
    ("scraper", "", "driver.version fail", {"driver_version": "6.18"}),
    ("cvs scraper", "rocm_7", "rocm.version fail", {"rocm_version": "7.1"}),
    ("scraper", "other_vbios", "driver.firmware warn", {}),
    ("guide cvs scraper", "link_x8", "pcie.link fail", {}),
    ("guide cvs scraper", "link_gen1", "pcie.link fail", {}),
    ("scraper", "bridge_gen3", "pcie.link fail", {}),
    ("guide cvs scraper", "fatal_flag", "pcie.errors fail", {}),
    ("scraper", "aer_fatal_on_bridge", "pcie.errors fail", {}),
    ("cvs scraper", "aer_many_corrected", "pcie.errors warn", {}),
    ("scraper", "pcie_many_replays", "pcie.errors warn", {}),
    ("cvs scraper", "pcie_naks", "pcie.errors warn", {}),
    ("cvs", "acs_on", "pcie.acs warn", {}),
    ("guide", "warm_at_idle", "gpu.thermal warn", {}),
    ("guide scraper", "gpu_busy", "gpu.idle fail", {}),
    ("guide", "vram_stranded", "gpu.idle fail", {}),
    ("scraper", "power_capped", "gpu.power fail", {}),
    ("scraper", "one_nps4", "gpu.partition fail", {"memory_partition": "NPS1"}),
    ("cvs scraper", "ras_uncorrectable", "gpu.ras fail", {}),
    ("scraper", "ras_deferred", "gpu.ras warn", {}),
    ("cvs scraper", "ras_many_corrected", "gpu.ras warn", {}),
    ("scraper azure", "ras_xgmi", "gpu.ras fail", {}),
    ("scraper", "xgmi_slow", "xgmi.links warn", {}),
    ("cvs", "adapter_gen4", "rdma.pcie fail", {}),
    ("cvs azure", "port_down", "rdma.ports fail", {}),
    ("azure", "port_slow", "rdma.ports fail", {}),
    ("cvs azure", "port_gone", "rdma.ports fail", {"rdma_ports": 8}),
    ("cvs", "gid_missing", "rdma.gid fail", {}),
    ("azure", "ifname_wrong", "net.interface fail", {}),
]
BY_GROWTH = [
    ("cvs scraper", "ras_corrected", "gpu.ras warn"),
    ("scraper", "ras_deferred", "gpu.ras fail"),
    ("scraper", "aer_nonfatal", "pcie.errors warn"),
    ("cvs scraper", "pcie_recoveries", "pcie.errors warn"),
    ("cvs azure", "carrier_flapping", "rdma.errors fail"),
    ("cvs scraper", "crc_errors", "rdma.errors warn"),
    ("cvs scraper", "mlx5_ack_timeouts", "rdma.errors warn"),
]
# Those tools compare with a stated version. We compare with similar nodes.
BY_DRIFT = [("cvs scraper", "kernel_6_1"), ("cvs scraper", "other_bios"), ("cvs scraper", "old_firmware")]
# These need a load on the node. The tests of the kernels, rccl-tests and the fabric cover them.
BY_A_LOAD = [
    ("guide cvs azure", "link.host"), ("guide cvs azure", "link.peer"), ("guide cvs azure", "rccl.bandwidth"),
    ("guide cvs azure", "rdma.bandwidth"),
]
NOT_READ = [
    "Other PCIe status bits",
    "PCIe payload size, read size and tags",
    "The file `xgmi_error`",
    "Idle clocks and use",
    "Power management mode",
    "Each firmware's exact version",
    "Other RDMA and `ethtool` counters",
    "Other settings in `niccli` and `nicctl`",
    "Scale-up fabric over Ethernet",
    "Switches and the BMC",
    "CPU count, CPU load, swap and NVMe count",
    "Packages, DKMS state, module parameters and other settings",
    "The journal of services",
]
# fmt: on
PROFILE = "mi355x_roce"


@pytest.mark.parametrize(("_readers", "fault", "finding", "expect"), IN_ONE_READING)
def test_a_fault_is_found_in_one_reading(checked, _readers, fault, finding, expect):
    assert tuple(finding.split()) in named(checked(*fault.split(), profile=PROFILE, **expect))


@pytest.mark.parametrize(("_readers", "fault", "finding"), BY_GROWTH)
def test_a_growing_counter_is_found_in_a_second_reading(checked, tmp_path, _readers, fault, finding):
    history = checked(profile=PROFILE)["history"]
    assert named(check(write_node(tmp_path, PROFILE, fault), history=history)) == [tuple(finding.split())]


@pytest.mark.parametrize(("_readers", "fault"), BY_DRIFT)
def test_a_different_version_is_found_as_fleet_drift(checked, _readers, fault):
    assert list(fleet.blamed(fleet.report([checked(), checked(), checked(fault)]), "fleet.drift")) == ["n3"]


def test_the_checks_that_need_a_load_exist():
    assert {f"check {check_id}" for _readers, check_id in BY_A_LOAD} <= public_names.offered()


def test_the_manual_gives_a_reason_for_each_thing_that_we_do_not_read():
    table = (CHECKOUT / "docs/coverage.md").read_text().partition("| Reading | Read by | Why not |")[2]
    assert re.findall(r"(?m)^\| (\w.*?) \| \w.*? \| \S.* \|$", table) == NOT_READ
