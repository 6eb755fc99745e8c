"""The Docker side of container_engine and rdma. apt, gpgv and `dockerd --validate` are real; the daemons are not."""

import json

import pytest

from tests.lab import Lab
from tests.lab.play import offer_docker, role, stand_in_for_systemd, state

EXISTING_SETTINGS = {
    "log-opts": {"max-size": "1g"},
    "labels": ["rack=4"],
    "proxies": {"http-proxy": "http://u:hunter2@proxy"},
}
DAEMON_JSON = "/etc/docker/daemon.json"
LIMITS = {"rdma_packages": [], "rdma_memlock": "4MiB", "rdma_nofile": 8192}


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def installed(lab):
    host = lab.add("docker", profile=None)
    source = offer_docker(host)
    stand_in_for_systemd(host)
    host.run("touch /run/standin/disabled")
    wrong = role("container_engine", host, **{**source, "container_engine_docker_key_fingerprint": None})
    sources_after_wrong = host.run("ls /etc/apt/sources.list.d /etc/apt/keyrings").stdout
    before = state(host)
    check = role("container_engine", host, "--check", "--diff", **source, container_engine_data_root="/data/docker")
    touched = state(host) ^ before
    first = role("container_engine", host, **source).passed()
    return locals()


@pytest.fixture
def host(installed):
    """Docker runs with existing settings, saved by a Windows editor."""
    host = installed["host"]
    host.write(DAEMON_JSON, "\ufeff" + json.dumps(EXISTING_SETTINGS, indent=4).replace("\n", "\r\n"), 0o600)
    host.run("rm -rf /var/lib/docker /data/docker; systemctl restart docker.service; : > /run/standin/calls")
    return host


def settings(host):
    return json.loads(host.run(f"cat {DAEMON_JSON}").stdout.lstrip("\ufeff"))


def calls(host):
    return host.run("cat /run/standin/calls").stdout.splitlines()


def test_a_key_with_another_fingerprint_is_not_trusted(installed):
    installed["wrong"].refused(
        "not 9DC858229FC7DD38854AE2D88D81803C0EBFCD88", "container_engine_docker_key_fingerprint"
    )
    assert "docker" not in installed["sources_after_wrong"]


def test_check_mode_shows_the_install_and_touches_nothing(installed):
    for shown in (
        "+Suites: bookworm",
        "install docker-ce, docker-ce-cli, containerd.io",
        '"data-root": "/data/docker"',
    ):
        assert shown in installed["check"].passed().output
    assert not installed["touched"]


def test_docker_is_installed_enabled_and_open_to_the_connecting_user(host):
    assert "Docker version 26" in host.run("dockerd --version; test ! -e /run/standin/disabled").stdout
    assert "docker" in host.run("id -nG", user="ops").stdout.split()


def test_a_good_engine_is_left_alone(host):
    before = state(host)
    assert role("container_engine", host).passed().changed == {"docker": 0}
    assert state(host) == before
    assert calls(host) == []


def test_settings_are_merged_once_and_the_diff_hides_secrets(host):
    ours = {"log-opts": {"max-file": "3"}, "labels": ["gpu=amd"]}
    variables = {"container_engine_data_root": "/data/docker/", "container_engine_docker_settings": ours}
    assert "hunter2" not in role("container_engine", host, "--diff", "-v", **variables).passed().output
    merged = {"log-opts": {"max-size": "1g", "max-file": "3"}, "labels": ["rack=4", "gpu=amd"]}
    assert settings(host) == {**EXISTING_SETTINGS, **merged, "data-root": "/data/docker"}
    assert host.run(f"stat -c %a {DAEMON_JSON}").stdout == "600\n"
    assert role("container_engine", host, **variables).passed().changed == {"docker": 0}
    assert calls(host) == ["restart docker.service"]


def test_a_restart_is_postponed_until_a_run_finds_no_running_container(host):
    host.run("echo 1f2e3d4c5b6a > /run/standin/containers")
    for _ in range(2):
        assert "rdma_allow_restart: true" in role("rdma", host, **LIMITS).passed().text
    assert "restart docker.service" not in calls(host)
    host.run("rm /run/standin/containers")
    done = role("rdma", host, "-v", **LIMITS).passed()
    assert calls(host).count("restart docker.service") == 1
    assert settings(host)["default-ulimits"]["memlock"] == {"Name": "memlock", "Soft": 4 << 20, "Hard": 4 << 20}
    assert "docker: memlock: 4194304 nofile: 8192" in done.text


def test_the_rdma_role_keeps_a_limit_from_the_users_docker_settings(host):
    mine = {"Name": "memlock", "Soft": 2 << 20, "Hard": 2 << 20}
    variables = {**LIMITS, "container_engine_docker_settings": {"default-ulimits": {"memlock": mine}}}
    for name in ("container_engine", "rdma"):
        role(name, host, **variables).passed()
    assert role("container_engine", host, **variables).passed().changed == {"docker": 0}
    limits = settings(host)["default-ulimits"]
    assert (limits["memlock"], limits["nofile"]["Soft"]) == (mine, 8192)


def test_a_restart_with_running_containers_can_be_allowed(host):
    host.run("echo 1f2e3d4c5b6a > /run/standin/containers")
    role("container_engine", host, container_engine_docker_min_version="99").refused("would stop its running")
    change = {"container_engine_docker_settings": {"debug": True}, "container_engine_allow_restart": True}
    role("container_engine", host, **change).passed()
    assert calls(host) == ["restart docker.service"]


def test_settings_that_stop_docker_from_starting_are_rolled_back(host):
    before = host.run(f"sha256sum {DAEMON_JSON}").stdout
    role("container_engine", host, container_engine_docker_settings={"log-level": "warn"}).refused("and Docker runs")
    assert host.run(f"sha256sum {DAEMON_JSON}").stdout == before


@pytest.mark.parametrize(
    ("command", "variables", "phrase"),
    [
        ("true", {"container_engine_docker_settings": {"data_rot": "/x"}}, "match any configuration option: data_rot"),
        (f"echo '{{\"debug\": true,}}' > {DAEMON_JSON}", {}, "is not valid JSON"),
        (
            "mkdir -p /var/lib/docker/volumes/work/_data",
            {"container_engine_data_root": "/data/docker"},
            "no longer see",
        ),
        ("true", {"container_engine_data_root": "/nvme/docker"}, "Is the drive mounted at /nvme?"),
    ],
)
def test_what_would_break_docker_or_hide_data_is_refused(host, command, variables, phrase):
    host.run(command)
    before = state(host)
    role("container_engine", host, **variables).refused(phrase)
    assert state(host) == before
    assert calls(host) == []


def test_debians_old_docker_is_not_installed_and_is_replaced_only_when_allowed(lab):
    host = lab.add("old", profile=None)
    source = offer_docker(host)
    ours = {"container_engine_docker_source": "distribution"}
    role("container_engine", host, **ours).refused("offer only 20.10", "container_engine_docker_source: upstream")
    # It is never started: the host has no init system, and its policy-rc.d forbids it.
    host.install("--no-install-recommends", "docker.io")
    role("container_engine", host, **source).refused("docker 20.10.24 is older than 24", "_allow_replace: true")
    stand_in_for_systemd(host)
    host.run("rm -r /run/systemd/system")  # or the old package's scripts would talk to the stand-in
    role("container_engine", host, **source, container_engine_allow_replace=True).refused("start it yourself")
    assert "Docker version 26" in host.run("dockerd --version").stdout
