"""State `absent` in five roles, and revoking a user's GPU access. The tests share a host, which runs real Slurm."""

import json
from fnmatch import fnmatchcase

import pytest

from tests.lab import Lab
from tests.lab.play import playbook, role, stand_in_for_systemd
from tests.lab.slurm import NODE, Slurm
from tests.support import files_page

ROLES = ["gpu_access", "gpu_isolation", "rdma", "fabric", "slurm_gpu"]
ABSENT = {f"{name}_state": "absent" for name in ROLES}
CHECK = "/usr/local/sbin/gpuops-node-check"
SETTINGS = {
    "rocm_users": ["ops", "alice"],
    "gpu_isolation_gpus": "auto",
    "rdma_packages": [],
    "rdma_memlock": "4MiB",
    "rdma_nofile": 8192,
    "rdma_host_provider": True,
    "fabric_shared_paths": ["/data/shared"],
    "slurm_gpu_edit_conf": True,
    "slurm_gpu_metrics_dir": "/data/metrics",
}
EXISTING_SETUP = r"""set -e
useradd -G render alice; useradd -G render bob; useradd -g render carol
chown root:root /dev/kfd; chmod 600 /dev/kfd
printf 'https_proxy=http://me:hunter2@proxy\n' > /etc/environment
printf '# Ours\nNodeName=other Name=gpu File=/dev/dri/renderD128 # gpuops.rocm\n' > /etc/slurm/gres.conf
touch /etc/slurm/.gres.conf.lock
mkdir -p /etc/systemd/system/ssh.service.d; printf '[Service]\nNice=1\n' > /etc/systemd/system/ssh.service.d/site.conf
"""
# A name that ends in a dash is gpasswd's backup.
CONTENTS = """
find /etc /usr/local /var/lib/gpuops* /data ! -name '*-' \\( -type f -exec md5sum {} + -o -type l -printf '%l %p\\n' \\)
python3 -c 'import os, sys
for p in sys.argv[1:]: print(os.stat(p).st_gid, os.stat(p).st_mode, os.listxattr(p), p)' /dev/kfd /dev/dri/r*
"""
RELOAD_LOGIND = "kill --signal=HUP systemd-logind.service\n"
# A session that started before bob's groups changed.
BOB_WITH_RENDER = "setpriv --reuid=bob --regid=bob --groups=render"


@pytest.fixture(scope="module")
def slurm():
    with Lab() as lab:
        host = lab.add("node01", packages=NODE)
        started = Slurm(host, [host]).start()
        stand_in_for_systemd(host)
        host.run(EXISTING_SETUP)
        yield started


@pytest.fixture
def host(slurm):
    return slurm.controller


def contents(host):
    return {path: what for what, path in (line.rsplit(" ", 1) for line in host.run(CONTENTS).stdout.splitlines())}


def apply(host, roles, *flags, **variables):
    path = host.lab.folder / "roles.yml"
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "roles": [f"gpuops.rocm.{n}" for n in roles]}]))
    return playbook(path, [host], *flags, **{**SETTINGS, **variables})


def can_open(host, start, device="/dev/dri/renderD128"):
    return host.run(f"{start} sh -c 'true <> {device}'", check=False).returncode == 0


def test_absent_leaves_the_node_as_it_was(slurm, host):
    before = contents(host)
    apply(host, ROLES).passed()
    host.run(f"{CHECK} --metrics /data/metrics/gpuops_rocm.prom", check=False)
    set_up = contents(host)
    touched = {path for path in set_up if set_up[path] != before.get(path)}
    assert {"/dev/kfd", "/etc/group", "/etc/slurm/slurm.conf", "/data/metrics/gpuops_rocm.prom", CHECK} <= touched
    assert "/etc/systemd/logind.conf.d/zz-gpuops-rocm.conf" in touched
    assert host.run("grep logind /run/standin/calls").stdout == RELOAD_LOGIND
    assert [
        path for path in touched if not any(fnmatchcase(path, row) for row in files_page.paths() if row[-1] != "/")
    ] == []

    plan = apply(host, ROLES, "--check", "--diff", **ABSENT).passed()
    assert (plan.changed, contents(host)) == ({host.name: len(ROLES)}, set_up)
    assert f"-HealthCheckProgram={CHECK}" in plan.text and "-ROCR_VISIBLE_DEVICES=" in plan.text
    assert "hunter2" not in plan.text

    slurm.run("scontrol update nodename=node01 state=drain reason='gpuops: gpu.ras: 1 error'", user="root")
    host.run(": > /run/standin/calls")
    done = apply(host, ROLES, **ABSENT).passed()
    assert contents(host) == before
    assert "The group render keeps alice" in done.text and "node01 stays drained" in done.text
    assert "daemon-reload" in host.run("cat /run/standin/calls").stdout
    assert host.run("grep logind /run/standin/calls").stdout == RELOAD_LOGIND
    host.run("test -d /data/shared")
    assert apply(host, ROLES, **ABSENT).passed().changed == {host.name: 0}


def test_the_node_check_is_not_removed_while_slurm_runs_it_as_a_prolog(slurm, host):
    """The Prolog line is gone from slurm.conf, but Slurm has not reread the file."""
    host.write(CHECK, "#!/bin/sh\n", 0o755)
    slurm.configure(Prolog=CHECK)
    host.run("sed -i /^Prolog/d /etc/slurm/slurm.conf")
    before = contents(host)
    role("slurm_gpu", host, **ABSENT).refused(f"Slurm still runs {CHECK}, by prolog=", "scontrol reconfigure")
    assert contents(host) == before


def test_a_revoked_user_loses_access_at_once_and_no_process_is_killed(host):
    assert host.run("command -v setfacl", check=False).returncode
    host.run("chown root:root /dev/kfd; chmod 600 /dev/kfd; chmod 666 /dev/dri/renderD129")
    job = f"{BOB_WITH_RENDER} sh -c 'exec sleep 600 3<> /dev/dri/renderD128' > /dev/null 2>&1 & echo $!"
    pid = host.run(job).stdout.strip()
    assert can_open(host, BOB_WITH_RENDER)
    revoke = {"rocm_users": "alice", "gpu_access_revoke": "bob, carol"}

    done = role("gpu_access", host, **revoke).passed()
    assert "render" not in host.run("id -nG bob").stdout
    devices = ("/dev/kfd", "/dev/dri/renderD128", "/dev/dri/renderD129")
    assert [can_open(host, BOB_WITH_RENDER, device) for device in devices] == [False] * 3
    assert [can_open(host, "runuser -u alice --", device) for device in devices] == [True] * 3
    assert f"keep it until they end: {pid}." in done.text
    assert "renderD129 is open to everyone. So bob is barred only until the next boot" in done.text
    assert not can_open(host, "runuser -u carol --") and "is open to render, which carol is still in" in done.text
    host.run(f"kill -0 {pid}")
    assert role("gpu_access", host, **revoke).passed().changed == {host.name: 0}

    assert "rocm_users no longer names alice" in role("gpu_access", host, rocm_users="bob").passed().text
    assert can_open(host, BOB_WITH_RENDER)
