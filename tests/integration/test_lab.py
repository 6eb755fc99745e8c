"""The lab keeps its hosts apart, leaves the machine alone, and leaves nothing behind."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab import TEST_PYTHON, Lab, LabError
from tests.lab.play import state
from tests.support.ansible import CHECKOUT
from tests.support.mishaps import fill
from tests.support.processes import wait_for

OWNER = """
import signal, time
from tests.lab import Lab
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
with Lab() as lab:
    print(lab.folder.parent, lab.add("node01", profile=None).port, flush=True)
    time.sleep(600)
"""


def closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_two_labs_run_side_by_side_and_change_nothing_here():
    def machine():
        return Path("/proc/self/mounts").read_text(), socket.if_nameindex(), socket.gethostname()

    before = machine()
    with Lab() as one, Lab() as other:
        first, second = one.add("node01", mounts=TEST_PYTHON), one.add("node02", profile=None)
        same_name = other.add("node01", profile=None)
        first.write("/etc/mine", "x")
        assert [host.run("test -e /etc/mine", check=False).returncode for host in (first, second, same_name)] == [
            0,
            1,
            1,
        ]
        assert first.run("head -c 7 < /dev/tcp/node02/22").stdout == "SSH-2.0"
        assert first.run("ip route show default").stdout == ""
        first.run(f"{sys.executable} -c 'import pytest'", user="ops")
        assert first.run("cat /proc/cmdline").stdout == (first.node / "proc/cmdline").read_text()
        mounts = dict(line.split()[1:4:2] for line in first.run("cat /proc/mounts").stdout.splitlines())
        assert all(mounts[path].startswith("ro,") for path in ("/sys", "/proc/sys", "/srv/apt", sys.prefix))
        bounding = int(first.run("grep CapBnd /proc/self/status").stdout.split()[1], 16)
        assert not bounding & (1 << 16 | 1 << 22)  # sys_module, sys_boot
        assert machine() == before
        second.stop()
        assert second.run("true", check=False).returncode == 255
    assert not one.folder.parent.exists()
    assert closed(first.port)


def test_a_hosts_state_shows_its_own_changes_and_not_the_machines(tmp_path):
    with Lab() as lab:
        host = lab.add("node01", profile=None, mounts={tmp_path: "/opt/lent"})
        before = state(host)
        (tmp_path / "cache").touch()
        lab.add("node02", profile=None)
        assert state(host) == before
        host.run("touch /opt/own")
        assert {line.split()[0] for line in state(host) - before} == {"/opt", "/opt/own"}
        host.stop()
        with pytest.raises(LabError, match="255"):
            state(host)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_lab_ends_with_its_owner(number):
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as owner:
        folder, port = owner.stdout.readline().split()
        assert not closed(int(port))
        owner.send_signal(number)
    wait_for(lambda: not os.path.exists(folder), 60)
    assert closed(int(port))


def test_a_lab_that_exceeds_its_cap_is_ended():
    with Lab(max_processes=20) as lab:
        host = lab.add("node01", profile=None)
        host.run("for i in $(seq 30); do sleep 100 & done > /dev/null 2>&1", check=False)
        wait_for(lambda: closed(host.port), 60)
        with pytest.raises(LabError, match="has ended"):
            lab.share(1)


@pytest.mark.parametrize(
    ("kind", "most", "take"),
    [
        ("processes", 100, "for i in $(seq $((N / 4))); do sleep 600 & done"),
        ("memory", 400 << 20, "python3 -c \"import time; held = b'x' * ($N << 20); time.sleep(600)\" &"),
        ("memory", 400 << 20, "fallocate -l ${N}M /dev/shm/file"),
        ("memory", 400 << 20, "mkdir '/a b' && mount -t tmpfs own '/a b' && fallocate -l ${N}M '/a b/file'"),
        ("disk", 400 << 20, "fallocate -l ${N}M /var/file"),
    ],
    ids=["processes", "memory", "shared memory", "another tmpfs", "disk"],
)
def test_when_labs_exceed_the_cap_together_the_largest_is_ended(capfd, kind, most, take):
    """The cap is 400 units. One lab takes 150, and the other 280."""
    with Lab(**{f"max_{kind}": most}) as one, Lab(**{f"max_{kind}": most}) as other:
        small, large = one.add("node01", profile=None), other.add("node01", profile=None)
        small.run(f"exec > /dev/null 2>&1; N=150; {take}")
        large.run(f"exec > /dev/null 2>&1; N=280; {take}", check=False)
        wait_for(lambda: closed(large.port), 60)
        assert f"ended for passing the cap on {kind}" in capfd.readouterr().err
        small.run("true")


def test_the_hosts_of_a_lab_share_the_space_in_dev_shm_but_not_the_files():
    with Lab() as lab:
        one, other = (lab.add(name, profile=None) for name in ("node01", "node02"))
        one.run("fallocate -l 1M /dev/shm/file", user="ops")
        assert other.run("ls /dev/shm; df -BM --output=size,used /dev/shm").stdout.split()[2:] == ["8192M", "1M"]


def test_fill_refuses_a_folder_that_is_not_a_small_tmpfs():
    with Lab() as lab:
        host = lab.add("node01", profile=None)
        with pytest.raises(AssertionError, match="is no small disk"):
            fill(host, "/data")
        assert host.run("ls /data").stdout == ""
