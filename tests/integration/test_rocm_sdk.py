"""ROCm on one host, with real apt and a repository laid out like AMD's. The tests run in order."""

import base64
import http.server
import threading

import pytest

from tests.lab import Lab, amd_repository
from tests.lab.play import state
from tests.support import software
from tests.support.mishaps import IMPATIENT, POWER_CUT, RELEASED, locked
from tests.support.software import finding, passed, refused, run_fix


@pytest.fixture(scope="module")
def host():
    with Lab() as lab:
        host = lab.add("node01", mounts=software.MOUNTS)
        host.access = amd_repository.offer(host)
        yield host


def sdk(host, version, **arguments):
    return software.module(host, "rocm_sdk", **{**host.access, "version": version, **arguments})


def login(host, command):
    return host.run("bash --login", user="ops", stdin=command).stdout.split()


def test_a_bad_version_or_a_wrong_key_is_refused_before_any_change(host):
    before = state(host)
    refused(sdk(host, "6.2.4"), "the MI355X needs 7.0.1", "for ROCm 6.3 to 10.2")
    refused(sdk(host, "7.2.4", key_fingerprint="AB" * 20), "was not trusted", "rocm_sdk_key_fingerprint")
    refused(sdk(host, "7.2.4", extra_versions=["7.2.9"]), "rocm/apt/7.2.9")
    assert "install rocm7.2.4 from file:///srv/amd/rocm/apt/7.2.4" in sdk(host, "7.2", check_mode=True)["actions"]
    assert state(host) == before


def test_beside_doca_the_libraries_profile_installs_and_the_default_profile_is_refused(host):
    old, graphics = {"allow_unsupported": True, "modules": False}, "/srv/amd/amdgpu/6.2.4"
    host.run(f"dpkg -i {graphics}/ubuntu/pool/ucx_* /srv/amd/rocm/apt/6.2.4/pool/rocm-{{core,hip-runtime}}6*")
    result = passed(sdk(host, "6.2.4", profile="libraries", **old))
    assert "install rocm-hip-libraries6.2.4=6.2.4-1, amd-smi-lib6.2.4=6.2.4-1" in result["actions"]
    assert passed(sdk(host, "6.2.4", profile="libraries", **old))["actions"] == []
    refused(sdk(host, "6.2.4", **old), "libucx0", "DOCA-OFED", "rocm_sdk_profile: libraries")

    host.run(f"dpkg -r ucx; mv {graphics} {graphics}.gone")
    refused(sdk(host, "6.2.4", **old), amd_repository.MESA, f"not found at file://{graphics}/ubuntu")
    host.run(f"mv {graphics}.gone {graphics}")
    passed(sdk(host, "6.2.4", **old))
    assert host.run("grep -rl amdgpu/6.2.4 /etc/apt", check=False).stdout == ""  # it would offer a driver too
    host.run("apt-get -y purge rocm-core6.2.4 libucx0; rm /var/lib/gpuops-rocm/rocm_sdk*")


def test_the_printed_fix_replaces_a_rocm_that_is_too_old_only_when_allowed(host):
    host.run("dpkg -i /srv/amd/rocm/apt/6.2.4/pool/rocm-core_*.deb")
    found = finding(host, "rocm.version")
    assert found["status"] == "fail"
    assert finding(host, "driver.version")["fix"] == found["fix"]
    refused(sdk(host, "7.2.4"), "beside rocm-core", "rocm_sdk_allow_replace")
    run_fix(host, found["fix"], rocm_sdk_allow_replace=True, rocm_sdk_profile="runtime")
    assert [finding(host, check)["status"] for check in ("rocm.version", "driver.version")] == ["pass", "pass"]
    assert host.run("ls /opt; ls /opt/rocm/bin").stdout.split() == ["rocm", "rocm-7.2.4", "hipconfig"]


def test_another_profile_adds_its_packages(host):
    assert host.run("ls /opt/rocm/lib/librccl*", check=False).returncode
    passed(sdk(host, "7.2.4", profile="libraries"))
    assert host.run("ls /opt/rocm/lib/librccl* /opt/rocm/bin/*").stdout.split() == [
        "/opt/rocm/bin/hipconfig",
        "/opt/rocm/lib/librccl.so.1",
    ]


def test_a_run_that_is_killed_is_finished_by_the_next(host):
    host.write(amd_repository.HOOK, POWER_CUT)
    assert sdk(host, "7.1.1") is None
    assert "half configured" in host.run("dpkg --audit").stdout
    assert passed(sdk(host, "7.1.1"))["installed"] == ["7.1.1", "7.2.4"]
    assert host.run("dpkg --audit").stdout == ""
    assert finding(host, "rocm.version", rocm_version="7.1")["status"] == "pass"
    assert login(host, "hipconfig; /usr/bin/hipconfig; module load rocm/7.2.4; hipconfig") == [
        "7.1.1",
        "7.1.1",
        "7.2.4",
    ]
    assert passed(sdk(host, "7.1.1", mirror="file:///gone"))["actions"] == []


def test_a_full_disk_is_named_and_the_next_run_converges(host):
    host.run("cp -a /opt /data/opt && mount -t tmpfs -o size=5m small /opt && cp -a /data/opt/. /opt")
    refused(sdk(host, "7.2.4"), "The disk of /opt is too full")
    host.run("mount -o remount,size=64m /opt; mkdir /opt/rocm-7.2.4/share")
    host.run("mount -t tmpfs -o size=1m small /opt/rocm-7.2.4/share")  # it fills up during the install
    refused(sdk(host, "7.2.4"), "a disk is full")
    host.run("umount /opt/rocm-7.2.4/share")
    passed(sdk(host, "7.2.4"))
    assert login(host, "command -v hipcc") == ["/opt/rocm-7.2.4/bin/hipcc"]


def test_a_held_lock_is_waited_for_but_not_for_ever(host):
    with locked(host, "/var/lib/dpkg/lock-frontend"):
        refused(sdk(host, "7.2.0", before=IMPATIENT), "held the package lock", "lock-frontend")
        passed(sdk(host, "7.2.0", before=RELEASED))
        assert host.run("ls /run/locked", check=False).returncode
    assert login(host, "hipconfig; /sbin/ldconfig -p | grep -o /opt/.*/lib/") == ["7.2.0", "/opt/rocm-7.2.0/lib/"]


class Proxy(http.server.BaseHTTPRequestHandler):
    """A proxy that requires a login, and serves amd.invalid from the host's repository."""

    def do_GET(self):
        allowed = self.headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'ops:hunter2').decode()}"
        body = self.server.files.get(self.path.removeprefix("http://amd.invalid/")) if allowed else None
        self.send_response(200 if body else 404 if allowed else 407)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_words):
        pass


@pytest.fixture
def proxy(host):
    listing = host.run("cd /srv/amd; for f in $(find rocm/gpg rocm/core -type f); do echo $f $(base64 -w0 $f); done")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.files = {name: base64.b64decode(data) for name, data in map(str.split, listing.stdout.splitlines())}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host.lab.share(server.server_port)
        yield f"http://ops:hunter2@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_core_sdk_comes_through_a_proxy_and_stays_at_its_patch_release(host, proxy):
    proxied = {"mirror": "http://amd.invalid", "proxy": proxy}
    refused(sdk(host, "10.0.0", **proxied), "beside rocm-core7.1.1")
    result = passed(sdk(host, "10.0.0", allow_replace=True, **proxied))
    assert (result["prefix"], result["installed"]) == ("/opt/rocm/core-10.0", ["10.0.0"])
    assert "hunter2" not in str(result)
    assert host.run("grep -rl hunter2 /etc /var/lib/gpuops-rocm /var/log", check=False).stdout == ""
    assert login(host, "hipconfig; module --terse avail rocm 2>&1") == [
        "10.0.0",
        "/etc/modulefiles:",
        "rocm/10.0.0(default)",
    ]
    assert "amdrocm" not in host.run("apt-get --simulate dist-upgrade").stdout
    assert passed(sdk(host, "10.0", **proxied))["actions"] == []
    passed(sdk(host, "10.0.1", **proxied))
    assert finding(host, "rocm.version", rocm_version="10.0.1")["status"] == "pass"
