"""Flags for each engine. Real Podman runs them in tests/integration/test_gpu_verify_image.py."""

import os
import resource

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._containers import engines as containers

DOCKER = containers.Engine("docker", "docker")
ROOTLESS_PODMAN = containers.Engine("podman", "podman", rootless=True, runtime="crun")
GROUP = os.getgid() or 993


@pytest.fixture
def dev(tmp_path):
    (tmp_path / "dri/by-path").mkdir(parents=True)
    for name in ("kfd", "dri/renderD128", "dri/renderD129"):
        (tmp_path / name).touch()
        os.chown(tmp_path / name, -1, GROUP)
    return tmp_path


def flags(engine, dev, **options):
    return [flag.replace(str(dev), "/dev") for flag in containers.gpu_flags(engine, dev=str(dev), **options)]


def test_docker_gets_the_groups_by_number(dev):
    assert flags(DOCKER, dev) == [
        "--device=/dev/kfd",
        "--device=/dev/dri",
        f"--group-add={GROUP}",
        "--ipc=host",
        "--security-opt=seccomp=unconfined",
        "--ulimit=memlock=-1:-1",
    ]


@pytest.mark.parametrize(
    ("engine", "groups"),
    [
        (ROOTLESS_PODMAN, ["--group-add=keep-groups"]),
        (ROOTLESS_PODMAN._replace(runtime="runc"), []),
        (ROOTLESS_PODMAN._replace(rootless=False), [f"--group-add={GROUP}"]),
        (DOCKER._replace(rootless=True, runtime="crun"), []),
    ],
)
def test_keep_groups_is_only_for_rootless_podman_with_crun(dev, engine, groups):
    assert [flag for flag in flags(engine, dev) if flag.startswith("--group-add")] == groups


@pytest.mark.parametrize("name", ["memlock", "nofile", "nproc"])
def test_rootless_asks_for_no_more_than_it_has(dev, name):
    hard = resource.getrlimit(getattr(resource, f"RLIMIT_{name.upper()}"))[1]
    assert f"--ulimit={name}={hard}:{hard}" in flags(ROOTLESS_PODMAN, dev)


def test_infiniband_only_where_it_has_devices(dev):
    (dev / "infiniband").mkdir()
    assert "--device=/dev/infiniband" not in flags(DOCKER, dev)
    (dev / "infiniband/uverbs0").touch()
    assert "--device=/dev/infiniband" in flags(DOCKER, dev)


def test_chosen_gpus_and_selinux(dev):
    found = flags(DOCKER._replace(selinux=True), dev, render_minors=[129])
    assert found[:2] == ["--device=/dev/kfd", "--device=/dev/dri/renderD129"]
    assert "--security-opt=label=disable" in found


def test_an_engine_is_known_by_its_answer_and_not_its_name():
    podman = {"host": {"security": {"rootless": True, "selinuxEnabled": True}, "ociRuntime": {"name": "crun"}}}
    assert containers.describe("docker", podman) == ("podman", "docker", True, "crun", True, False)
    docker = {"DefaultRuntime": "runc", "SecurityOptions": ["name=seccomp,profile=builtin", "name=rootless"]}
    assert containers.describe("docker", docker) == ("docker", "docker", True, "runc", False, False)


@pytest.mark.parametrize(
    ("rootless", "version", "manager", "controllers", "lifted"),
    [
        (True, "v2", "systemd", ["memory", "pids"], True),
        (False, "v1", "cgroupfs", ["pids"], True),
        (True, "v2", "systemd", ["memory"], False),
        (True, "v2", "cgroupfs", ["pids"], False),
        (True, "v1", "systemd", ["pids"], False),
        (False, "v2", "systemd", None, False),
    ],
)
def test_podmans_limit_of_tasks_is_lifted_where_it_can_be_set(dev, rootless, version, manager, controllers, lifted):
    cgroups = {"cgroupVersion": version, "cgroupManager": manager, "cgroupControllers": controllers}
    engine = containers.describe("podman", {"host": {"security": {"rootless": rootless}, **cgroups}})
    assert ("--pids-limit=4194304" in flags(engine, dev)) == lifted


def test_values_stay_off_the_command_line_and_paths_away_from_the_client():
    found = containers.env_flags({"HF_TOKEN": "secret", "PATH": "/opt/bin"})
    assert found == (["--env=HF_TOKEN", "--env=PATH=/opt/bin"], {"HF_TOKEN": "secret"})
    with pytest.raises(InputError, match="cannot name"):
        containers.env_flags({"HF_*": "x"})


def test_no_engine_names_the_role(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(containers.UnavailableError, match="no docker or podman") as raised:
        containers.find_engine()
    assert "container_engine" in raised.value.fix


def test_a_lasting_container_is_never_pulled_and_keeps_values_off_its_command_line():
    argv, values = containers.run_arguments(DOCKER, "one", "a:1", ["sh", "-c", "x"], {"KEY": "secret"}, ["--detach"])
    assert argv[:5] == ["docker", "run", "--pull=never", "--name=one", "--network=host"]
    assert (argv[-6:], values) == (["--env=KEY", "--detach", "--entrypoint=sh", "a:1", "-c", "x"], {"KEY": "secret"})


def test_only_check_mode_goes_on_without_an_engine_or_an_image(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    engine = containers.engine_for_changes(None, check_mode=True)
    assert (engine.name, containers.held_name(DOCKER, ["a:1", "b:1"], check_mode=True)) == ("docker", "a:1")
    with pytest.raises(InputError, match="no podman on the PATH"):
        containers.engine_for_changes("podman", check_mode=False)
    with pytest.raises(InputError, match="not in this user's docker store"):
        containers.held_name(DOCKER, ["a:1"], check_mode=False)


@pytest.mark.parametrize(("job", "devices"), [("7", "/dev/dri/renderD129"), (None, "/dev/dri")])
def test_a_confined_slurm_job_passes_on_only_what_it_can_open(dev, monkeypatch, job, devices):
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_ID": job} if job else {})
    monkeypatch.setattr(os, "access", lambda path, _mode: path.endswith("129"))
    assert [flag for flag in flags(DOCKER, dev) if "/dri" in flag] == [f"--device={devices}"]
