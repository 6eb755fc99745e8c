"""What the molecule scenarios leave out: refusals, and processes that already run."""

import itertools

import pytest

from tests.lab import PODMAN, Lab
from tests.lab.play import role, stand_in_for_systemd, state
from tests.support.ansible import ansible

LIMITS = {"rdma_packages": [], "rdma_memlock": "4MiB", "rdma_nofile": 8192}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def host(lab):
    return lab.add(f"node{next(_numbers)}")


def test_an_unknown_user_stops_the_role_before_any_change(host):
    before = state(host)
    role("gpu_access", host, rocm_users="ops, alcie").refused("rocm_users names 'alcie'", "getent passwd")
    assert state(host) == before


def test_an_empty_value_means_the_default(host):
    """That is how ansible-core before 2.19 renders a variable that is not set."""
    inventory = host.lab.inventory(host.lab.folder / host.name, [host])
    done = ansible("ansible", "all", "-i", inventory, "--become", "-m", "gpuops.rocm.gpu_access", "-a", "users=")
    assert "add ops to the group render" in done.stdout


def test_a_session_from_before_the_run_can_open_the_gpus(host):
    old_groups = "setpriv --reuid=ops --regid=ops --clear-groups sh -c 'true <> /dev/kfd <> /dev/dri/renderD128'"
    assert "Permission denied" in host.run(old_groups, check=False).stderr
    role("gpu_access", host).passed()
    host.run(old_groups)
    assert host.run("stat -c %a /dev/kfd").stdout == "660\n"


def test_devices_that_are_open_to_everyone_stay_so(host):
    host.run("chown root:root /dev/kfd /dev/dri/renderD*; chmod 666 /dev/kfd /dev/dri/renderD*")
    assert role("gpu_access", host, gpu_access_groups=[]).passed().changed == {host.name: 0}


def test_the_role_fails_if_the_user_still_cannot_open_a_gpu(host):
    host.run("chmod 700 /dev/dri")
    role("gpu_access", host).refused("ops still cannot open /dev/dri/renderD128")


def test_a_node_with_no_driver_gets_the_groups_and_a_warning(lab):
    bare = lab.add("bare", profile=None)
    bare.run("groupdel render")
    assert "There is no /dev/kfd" in role("gpu_access", bare).passed().text
    assert "render" in bare.run("id -nG ops").stdout


def test_a_running_service_gets_the_limits_with_no_restart(host):
    stand_in_for_systemd(host)
    host.run("sed -i /pam_limits/d /etc/pam.d/sshd")  # a login then inherits sshd's limits, like a Slurm job
    assert host.run("ulimit -l", user="ops").stdout == "64\n"
    role("rdma", host, **LIMITS).passed()
    assert host.run("ulimit -l; ulimit -n", user="ops").stdout.split() == ["4096", "8192"]
    assert role("rdma", host, **LIMITS).passed().changed == {host.name: 0}
    assert host.run("cat /run/standin/calls").stdout == "daemon-reload\n"


@pytest.mark.parametrize(
    ("path", "text", "phrases"),
    [
        (
            "/etc/security/limits.d/10-site.conf",
            "ops soft memlock 64\n",
            ("login of ops gets memlock 65536", "10-site"),
        ),
        ("/etc/systemd/system/ssh.service.d/override.conf", "[Service]\nLimitMEMLOCK=65536\n", ("systemctl cat ssh",)),
    ],
)
def test_a_file_that_overrides_ours_is_named(host, path, text, phrases):
    stand_in_for_systemd(host)
    host.write(path, text)
    role("rdma", host, **LIMITS).refused(*phrases)


def test_a_container_limit_that_is_overridden_later_is_noticed(lab):
    host = lab.add("podman", packages=PODMAN)
    assert "podman: memlock: 4194304 nofile: 8192" in role("rdma", host, "-v", **LIMITS).passed().text
    assert host.run("podman images --quiet; podman ps --all --quiet").stdout == ""
    lower = '[containers]\ndefault_ulimits = ["memlock=65536:65536", "nofile=8192:8192", "nproc=99:99"]\n'
    host.write("/etc/containers/containers.conf.d/zz.conf", lower)
    role("rdma", host, **LIMITS).refused("A new podman container gets memlock 65536, not 4194304")


def test_podmans_data_root_is_not_moved_while_a_user_has_data_in_it(host):
    host.run("mkdir -p .local/share/containers/storage/volumes/work/_data", user="ops")
    before = state(host)
    variables = {"rocm_container_engine": "podman", "container_engine_data_root": "/data/containers"}
    role("container_engine", host, **variables).refused("/home/ops/.local/share/containers/storage holds")
    assert state(host) == before


def test_a_vendors_ofed_is_kept_and_a_limit_that_cannot_be_granted_is_reported(host):
    host.write("/usr/bin/ofed_info", "#!/bin/sh\n", 0o755)
    assert "cannot grant more than 8388608" in role("rdma", host).passed().text
    assert host.run("dpkg -s rdma-core", check=False).returncode


def test_a_held_package_lock_is_waited_for(host):
    hold = "import fcntl, time; f = open('/var/lib/dpkg/lock-frontend', 'w'); fcntl.lockf(f, 2); time.sleep(7)"
    host.run(f'python3 -c "{hold}" > /dev/null 2>&1 &')
    role("rdma", host, **{**LIMITS, "rdma_packages": ["make"]}).passed()
    host.run("make --version")
    role("rdma", host, **{**LIMITS, "rdma_packages": ["rdma-cor"]}).refused("Unable to locate package rdma-cor")
