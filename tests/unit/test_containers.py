"""Flags for each engine. Real Podman runs them in tests/integration/test_gpu_verify_image.py."""

import json
import os
import re
import resource

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.engine import PROVIDERS
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog.engines import ENGINES
from ansible_collections.gpuops.rocm.plugins.module_utils._containers import engines as containers
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.kinds import base
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import table

from tests.support.ansible import CHECKOUT


def podman(rootless=True, runtime="crun", **host):
    info = {"security": {"rootless": rootless}, "ociRuntime": {"name": runtime}, **host}
    return containers.Podman("podman", {"host": info})


def docker(*options):
    return containers.Docker("docker", {"SecurityOptions": [f"name={name}" for name in options]})


DOCKER, ROOTLESS_PODMAN = docker(), podman()
GROUP = os.getgid() or 993


@pytest.fixture
def dev(tmp_path):
    (tmp_path / "dri/by-path").mkdir(parents=True)
    for name in ("kfd", "dri/renderD128", "dri/renderD129"):
        (tmp_path / name).touch()
        os.chown(tmp_path / name, -1, GROUP)
    return tmp_path


def flags(engine, dev, **options):
    return [flag.replace(str(dev), "/dev") for flag in engine.gpu_flags(dev=str(dev), **options)]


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
        (podman(runtime="runc"), []),
        (podman(rootless=False), [f"--group-add={GROUP}"]),
        (docker("rootless"), []),
    ],
)
def test_keep_groups_is_only_for_rootless_podman_with_crun(dev, engine, groups):
    assert [flag for flag in flags(engine, dev) if flag.startswith("--group-add")] == groups


@pytest.mark.parametrize("name", ["memlock", "nofile", "nproc"])
def test_a_rootless_engine_asks_for_the_users_hard_limits(dev, name):
    hard = resource.getrlimit(getattr(resource, f"RLIMIT_{name.upper()}"))[1]
    assert f"--ulimit={name}={hard}:{hard}" in flags(ROOTLESS_PODMAN, dev)


def test_dev_infiniband_is_passed_only_if_it_has_devices(dev):
    (dev / "infiniband").mkdir()
    assert "--device=/dev/infiniband" not in flags(DOCKER, dev)
    (dev / "infiniband/uverbs0").touch()
    assert "--device=/dev/infiniband" in flags(DOCKER, dev)


def test_only_the_chosen_gpus_are_passed_and_selinux_labels_are_disabled(dev):
    found = flags(docker("selinux"), dev, render_minors=[129])
    assert found[:2] == ["--device=/dev/kfd", "--device=/dev/dri/renderD129"]
    assert "--security-opt=label=disable" in found


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ({"host": {"security": {"rootless": True, "selinuxEnabled": True}}}, ("podman", True, True)),
        ({"SecurityOptions": ["name=seccomp,profile=builtin", "name=rootless"]}, ("docker", True, False)),
    ],
)
def test_an_engine_is_identified_by_its_info_and_not_its_program_name(tmp_path, info, expected):
    program = tmp_path / "docker"
    program.write_text(f"#!/bin/sh\necho '{json.dumps(info)}'\n")
    program.chmod(0o755)
    engine = containers.Docker(str(program)).answer()
    assert (engine.name, engine.rootless, engine.selinux) == expected


def test_each_engine_of_the_catalog_has_its_class_its_installer_and_its_place_in_the_docs():
    assert list(containers.KINDS) == list(PROVIDERS) == table()["shared"]["rocm_container_engine"]["choices"]
    assert list(containers.KINDS) == list(ENGINES)
    lists = [
        each for path in CHECKOUT.glob("plugins/**/*.py") for each in re.findall(r"\[docker, .*\]", path.read_text())
    ]
    assert lists == [f"[{', '.join(ENGINES)}]"] * 2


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
def test_podmans_pids_limit_is_raised_where_cgroups_allow_it(dev, rootless, version, manager, controllers, lifted):
    cgroups = {"cgroupVersion": version, "cgroupManager": manager, "cgroupControllers": controllers}
    engine = podman(rootless, **cgroups)
    assert ("--pids-limit=4194304" in flags(engine, dev)) == lifted


def test_values_stay_off_the_command_line_except_path():
    found = base.env_flags({"HF_TOKEN": "secret", "PATH": "/opt/bin"})
    assert found == (["--env=HF_TOKEN", "--env=PATH=/opt/bin"], {"HF_TOKEN": "secret"})
    with pytest.raises(InputError, match="cannot name"):
        base.env_flags({"HF_*": "x"})


def test_the_fix_for_a_missing_engine_names_the_role(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(containers.UnavailableError, match="no docker or podman") as raised:
        containers.find_engine()
    assert "container_engine" in raised.value.fix


def test_a_long_lived_container_never_pulls_and_keeps_values_off_its_command_line():
    argv, values = DOCKER.run_arguments("one", "a:1", ["sh", "-c", "x"], {"KEY": "secret"}, ["--detach"])
    assert argv[:5] == ["docker", "run", "--pull=never", "--name=one", "--network=host"]
    assert (argv[-6:], values) == (["--env=KEY", "--detach", "--entrypoint=sh", "a:1", "-c", "x"], {"KEY": "secret"})


def test_only_check_mode_goes_on_without_an_engine_or_an_image(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    engine = containers.engine_for_changes(None, check_mode=True)
    assert (engine.name, containers.stored_name(DOCKER, ["a:1", "b:1"], check_mode=True)) == ("docker", "a:1")
    with pytest.raises(InputError, match="no podman on the PATH"):
        containers.engine_for_changes("podman", check_mode=False)
    with pytest.raises(InputError, match="not in this user's docker store"):
        containers.stored_name(DOCKER, ["a:1"], check_mode=False)


@pytest.mark.parametrize(("job", "devices"), [("7", "/dev/dri/renderD129"), (None, "/dev/dri")])
def test_a_confined_slurm_job_passes_only_the_devices_it_can_open(dev, monkeypatch, job, devices):
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_ID": job} if job else {})
    monkeypatch.setattr(os, "access", lambda path, _mode: path.endswith("129"))
    assert [flag for flag in flags(DOCKER, dev) if "/dri" in flag] == [f"--device={devices}"]
