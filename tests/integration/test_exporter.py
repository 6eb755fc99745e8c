"""AMD's exporter around a change of partition, with stand-ins for systemctl and modprobe."""

import pytest

from tests.lab import Lab
from tests.support import software
from tests.support.software import passed, refused
from tests.support.tuning import give_writable_sys

UNITS = ["amd-metrics-exporter.service", "gpuagent.service"]
# While gpuagent runs, it holds the driver. /run/active lists the units that run.
SYSTEMCTL = """#!/bin/sh
case $1 in
show) shift 2; for unit; do
    [ -e /run/active/$unit ] && state=active || state=inactive
    printf 'Id=%s\\nLoadState=loaded\\nActiveState=%s\\n\\n' $unit $state; done; exit ;;
stop) rm /run/active/$2 ;;
start) [ -e /run/broken ] && exit 1; touch /run/active/$2 ;;
*) exit 1 ;;
esac
ls /run/active | grep -c gpuagent > /sys/module/amdgpu/refcnt; echo "$*" >> /run/calls
"""
MODPROBE = """#!/bin/sh
[ "$1" = --remove ] && [ "$(cat /sys/module/amdgpu/refcnt)" != 0 ] && echo "Module amdgpu is in use." >&2 && exit 1
echo "modprobe $1" >> /run/calls; [ ! -e /run/hook ] || . /run/hook
"""
STOP, START = [f"stop {unit}" for unit in UNITS], [f"start {unit}" for unit in reversed(UNITS)]


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


def exporter_host(lab, name, faults=()):
    host = lab.add(name, "mi300x_single", faults, mounts=software.MOUNTS)
    give_writable_sys(host)
    host.run("mkdir -p /run/systemd/system /run/active; rm /usr/local/bin/modprobe; echo 1 > /sys/module/amdgpu/refcnt")
    host.run(f"cd /run/active; touch {' '.join(UNITS)}")
    host.write("/usr/local/bin/systemctl", SYSTEMCTL, 0o755)
    host.write("/usr/local/bin/modprobe", MODPROBE, 0o755)
    return host


def partition(host, compute, memory="NPS4", **options):
    result = software.module(host, "gpu_partition", compute=compute, memory=memory, allow_reload=True, **options)
    return result, host.run("cat /run/calls; rm /run/calls", check=False).stdout.splitlines()


def test_the_exporter_is_stopped_for_a_change_and_always_started_again(lab):
    host = exporter_host(lab, "idle")
    planned, calls = partition(host, "CPX", "NPS4", check_mode=True)
    assert (passed(planned)["actions"][:2], calls) == (STOP, [])
    done, calls = partition(host, "CPX", "NPS4")
    assert passed(done)["actions"] == planned["actions"]
    assert calls == [*STOP, "modprobe --remove", "modprobe --ignore-install", *START]
    assert UNITS[1] in host.run("grep ^Before= /etc/systemd/system/gpuops-gpu-partition.service").stdout
    again, calls = partition(host, "CPX", "NPS4")
    assert (passed(again)["actions"], calls) == ([], [])

    host.write("/run/hook", "exit 1\n")
    failed, calls = partition(host, "CPX", "NPS1")
    refused(failed, "`modprobe --remove amdgpu` failed")
    assert calls == [*STOP, "modprobe --remove", *START]

    host.write("/run/hook", "kill -9 $PPID\n")
    assert partition(host, "CPX", "NPS4") == (None, [*STOP, "modprobe --remove"])
    assert partition(host, "CPX", "NPS4")[1] == START

    host.run(f"rm /run/active/{UNITS[0]}; touch /run/broken")
    done, calls = partition(host, "QPX")
    assert calls == STOP[1:] and "gpuagent.service did not start again" in software.warnings(passed(done))


def test_the_exporter_is_not_stopped_on_a_busy_node(lab):
    result, calls = partition(exporter_host(lab, "busy", ["gpu_busy"]), "CPX", "NPS1")
    refused(result, "only on an idle node")
    assert calls == []
