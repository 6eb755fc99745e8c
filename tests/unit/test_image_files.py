"""Image files, their check and their settings. Real engines run them in tests/integration/test_apptainer.py."""

import base64
import os
import struct
import subprocess
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.engines import apptainer as install_apptainer
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.engines import enroot as install_enroot
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images import conversion, plan
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images.access import Access
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images.client import ImageError
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.images.reference import parse
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.kinds.apptainer import Apptainer
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.kinds.base import Container
from ansible_collections.gpuops.rocm.plugins.module_utils._containers.kinds.enroot import Enroot
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes, SetupError
from ansible_collections.gpuops.rocm.plugins.module_utils._system.packages import Packages, System
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import plan as job_plan
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training.slurm import FIRST_NODE

from tests.support import train_plans

DIGEST = f"sha256:{'a' * 64}"
PINNED = f"docker.io/rocm/pytorch@{DIGEST}"


def squashfs(content=b"files"):
    return (b"hsqs".ljust(40, b"\0") + struct.pack("<Q", 96 + len(content))).ljust(96, b"\0") + content


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DOCKER_IMAGE", raising=False)
    monkeypatch.chdir(tmp_path)


def convert(folder, content=None):
    target = Path(conversion.path_of(PINNED, "enroot", str(folder)))
    with conversion.turn(target, pytest.fail), conversion.converting(parse(PINNED), target) as (output, _scratch):
        output.write_bytes(content or squashfs())
    return target


def checked(tmp_path, image):
    program(tmp_path / "bin/enroot", "echo 4.1.2")
    (finding,) = inspect({"root": "/", "checks": ["container.image"], "engine": "enroot", "images": [image]})[
        "findings"
    ]
    return finding["status"], finding["summary"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.write_bytes(squashfs()[:-1]), "cut off after 100 of 101 bytes"),
        (lambda path: path.write_bytes(squashfs(b"other")), "not the file that was made from that digest"),
        (lambda path: path.write_bytes(b""), "not a .sqsh image"),
        (lambda path: path.with_name("source.json").write_text("[]"), "not the file that was made from that digest"),
        (lambda path: path.unlink(), "not on the node at its locked digest"),
    ],
)
def test_a_damaged_file_fails_the_check_and_is_made_again(tmp_path, damage, words):
    target = convert(tmp_path / "images")
    image = {"name": "rocm/pytorch:1", "pinned": PINNED, "candidates": [str(target)]}
    assert checked(tmp_path, image)[0] == "pass"
    damage(target)
    status, summary = checked(tmp_path, image)
    assert (status, words in summary) == ("fail", True), summary
    assert Enroot("enroot", f"{tmp_path}/images").find([PINNED]) is None
    convert(tmp_path / "images")
    assert checked(tmp_path, image)[0] == "pass"


def test_a_users_own_image_file_is_checked_for_truncation(tmp_path):
    assert checked(tmp_path, "~/own.sqsh") == ("fail", "There is no ~/own.sqsh.")
    (tmp_path / "own.sqsh").write_bytes(squashfs()[:-1])
    assert "cut off" in checked(tmp_path, "~/own.sqsh")[1]
    (tmp_path / "own.sqsh").write_bytes(squashfs())
    assert checked(tmp_path, "~/own.sqsh")[0] == "pass"


def test_a_partial_file_is_not_published_and_leftovers_of_a_crash_are_removed(tmp_path):
    folder = tmp_path / "images"
    with pytest.raises(ImageError, match="no usable file"):
        convert(folder, squashfs()[:-1])
    assert [path.suffix for path in folder.iterdir()] == [".lock"]
    (folder / f".sqsh-{DIGEST[7:]}.partial-node07-1234/locked").mkdir(0o500, parents=True)
    assert [convert(folder).parent] == list(folder.iterdir())
    assert not list(tmp_path.glob("gpuops-convert-*"))


def test_a_second_conversion_keeps_the_first_file(tmp_path):
    first = convert(tmp_path / "images").read_bytes()
    assert convert(tmp_path / "images", squashfs(b"later")).read_bytes() == first


def test_a_tag_is_a_link_that_replaces_no_file(tmp_path):
    engine, target = Enroot("enroot", f"{tmp_path}/images"), convert(tmp_path / "images")
    engine.tag(engine.find([PINNED]), "rocm/pytorch:1")
    assert (tmp_path / "images/docker.io+rocm+pytorch+1.sqsh").resolve() == target
    assert engine.find(["rocm/pytorch:1"]).id == DIGEST[7:]
    engine.path("rocm/pytorch:2").write_text("mine")
    with pytest.raises(ImageError, match="is in the way"):
        engine.tag(engine.find([PINNED]), "rocm/pytorch:2")


def test_a_conversion_needs_room_to_unpack(tmp_path, monkeypatch):
    step = plan.Step(plan.Wanted("a:1", parse(PINNED), None, 10 << 30), None)
    monkeypatch.setattr(plan, "free_bytes", lambda _path: 50 << 30)
    plan.check_room(Enroot("enroot", str(tmp_path)), [step], 0, 3)
    monkeypatch.setattr(plan, "free_bytes", lambda _path: 49 << 30)
    with pytest.raises(ImageError, match=r"needs 50.0 GiB there .* set TMPDIR"):
        plan.check_room(Enroot("enroot", str(tmp_path)), [step], 0, 3)


def settings(role, engine="apptainer", **variables):
    given = {"rocm_container_engine": engine, "rocm_image_dir": "/shared/images", **variables}
    return load(["container_engine", "container_images", role], given, lambda value: value)


def test_every_image_is_named_by_its_file():
    found = settings("train", rocm_images=[PINNED, "/own.sif"], train_script="/a.py", train_image="rocm/pytorch:1")
    held = [entry["candidates"] for entry in found["__pinned_images"]]
    assert held == [[f"/shared/images/sif-{DIGEST[7:]}/image.sif"], ["/own.sif"]]
    assert found["__train_needs"]["images"] == ["/shared/images/docker.io+rocm+pytorch+1.sif"]
    assert (found["primus_container"], settings("primus", "podman")["primus_container"]) == (False, True)


@pytest.mark.parametrize(
    ("role", "variables", "words"),
    [
        ("pytorch", {}, "Set pytorch_method to venv"),
        ("vllm", {"vllm_model": "a/b"}, "Run `vllm serve` from the image in a Slurm job"),
        ("primus", {"primus_container": True}, "the playbook train starts its own"),
        ("train", {"train_launcher": "kubernetes"}, "set train_launcher to slurm or ssh"),
        ("container_engine", {"container_engine_data_root": "/data/x"}, "Set rocm_image_dir"),
        ("validate", {"validate_image": "own.sif"}, "starting with / or ~/"),
        ("validate", {"rocm_images": "./own.sqsh"}, "starting with / or ~/"),
        ("validate", {"rocm_images": "/a:b.sif"}, "no colon"),
        ("validate", {"rocm_image_dir": "images"}, "starts with / or ~/"),
        *[
            (role, {name: "/own.sif", "engine": None}, "only apptainer or enroot can run")
            for role, name in [("validate", "rocm_images"), ("validate", "validate_image"), ("primus", "primus_image")]
        ],
    ],
)
def test_what_the_engine_cannot_do_is_refused_with_the_alternative(role, variables, words):
    with pytest.raises(InputError, match=words):
        settings(role, **variables)


def test_a_virtual_environment_needs_no_engine():
    assert settings("pytorch", pytorch_method="venv")["__pytorch_pull"]["rocm_images"] == []


@pytest.mark.parametrize("kind", [Apptainer, Enroot])
def test_only_set_variables_reach_the_container_and_no_value_is_on_the_command_line(tmp_path, kind):
    engine = kind(program(tmp_path / "engine", 'echo "$@"; env'))
    container = Container(os.urandom(8).hex(), "/a.img", ["true"], {"KEY": "of-ours"}, ["TOKEN", "UNSET"])
    argv, env = engine.command(container)
    given = {"PATH": os.environ["PATH"], "TOKEN": "a $(secret)", "ROCR_VISIBLE_DEVICES": "2,3", **env}
    words, _newline, seen = subprocess.check_output(argv, env=given, text=True).partition("\n")
    subprocess.run(engine.removal(container.name), check=True)
    assert not any(text in " ".join([*argv, words]) for text in ("secret", "of-ours"))
    named = [word for word in words.split() if word.startswith("--env=")] + seen.splitlines()
    prefix = "APPTAINERENV_" if kind is Apptainer else "--env="
    handed_in = {each.removeprefix(prefix).partition("=")[0] for each in named if each.startswith(prefix)}
    assert handed_in - {"HOME"} == {"KEY", "TOKEN", "ROCR_VISIBLE_DEVICES"}


@pytest.mark.parametrize(
    ("kind", "wrong", "words"),
    [
        (Apptainer, {"mounts": ["/a,b:/a"]}, "no comma"),
        (Enroot, {"mounts": ["/a b:/a"]}, "no space"),
        (Enroot, {"env": {"A": "1\nB=2"}}, "more than one line"),
        (Apptainer, {"passed": ["A;id"]}, "cannot name"),
    ],
)
def test_what_an_engine_would_misread_is_refused(kind, wrong, words):
    with pytest.raises(InputError, match=words):
        kind("engine").command(Container("job", "/a.img", ["true"], **wrong))


@pytest.mark.parametrize(("password", "written"), [("s3cret", "s3cret"), ('$(id) "a"', r'"$(id) \"a\""')])
def test_enroot_gets_a_password_in_a_private_file_and_never_as_a_command(tmp_path, password, written):
    access = Access({}, [], 0, {"docker.io": base64.b64encode(f"ada:{password}".encode()).decode()})
    argv, env = Enroot("enroot").convert_command(parse(PINNED), access, str(tmp_path), tmp_path / "a", tmp_path)
    assert argv[-1] == f"docker://registry-1.docker.io#rocm/pytorch:{DIGEST}"
    path = Path(env["ENROOT_CONFIG_PATH"], ".credentials")
    assert path.read_text() == f"machine registry-1.docker.io login ada password {written}\n"
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("has_pyxis", [True, False])
def test_srun_starts_the_image_where_it_has_pyxis(has_pyxis):
    own = train_plans.settings(
        rocm_container_engine="enroot", train_script="/a/b.py", train_image="/a.sqsh", train_launcher="slurm"
    )
    ready = {"engine": "/usr/bin/enroot", "engine_name": "enroot", "gpu_flags": [], "in_srun": has_pyxis}
    hosts = [train_plans.host(name, own, **ready) for name in ("node1", "node2")]
    planned = job_plan.launch(hosts, {each.name: train_plans.validated() for each in hosts})
    argv = planned["launches"]["node1"]["argv"]
    assert ("--container-image=/a.sqsh" in argv, "/usr/bin/enroot" in argv) == (has_pyxis, not has_pyxis)
    assert ("--container-mounts=/home/ada/jobs/work:/home/ada/jobs/work,/a:/a" in argv) == has_pyxis
    assert planned["record"]["engine"] is planned["record"]["slurm_engine"] is None


@pytest.mark.parametrize(
    ("nodes", "first"),
    [("a1", "a1"), ("a,b", "a"), ("n[07-09,11],m1", "n07"), ("x,n[1-2]", "x"), ("r[1-2]n[3,5]-ib", "r1n3-ib")],
)
def test_the_prolog_finds_the_first_node_without_scontrol(nodes, first):
    env = {"PATH": os.environ["PATH"], "SLURM_JOB_NODELIST": nodes}
    assert subprocess.check_output(["sh", "-c", f"echo {FIRST_NODE}"], env=env, text=True) == f"{first}\n"


@pytest.mark.parametrize(
    ("release", "offered", "first"),
    [
        ("ID=ubuntu\nID_LIKE=debian\nVERSION_ID=24.04\nVERSION_CODENAME=noble", None, "fetch https://keyserver"),
        ("ID=ubuntu\nID_LIKE=debian\nVERSION_ID=26.04\nVERSION_CODENAME=resolute", "1.4.0", "install apptainer"),
        ('ID=rocky\nID_LIKE="rhel centos"\nVERSION_ID=9.6', None, "install epel-release"),
        ("ID=rhel\nVERSION_ID=9.6", None, "install apptainer"),
    ],
)
def test_apptainer_comes_from_the_distribution_or_else_its_makers(monkeypatch, release, offered, first):
    monkeypatch.setattr(System, "here", lambda: System.parse(release))
    monkeypatch.setattr(install_apptainer, "version_of", lambda _name: None)
    monkeypatch.setattr(Packages, "offered", lambda *_: offered)
    monkeypatch.setattr(Packages, "ensure", lambda self, names: "epel-release" in names and self.install(names))
    changes = Changes(check_mode=True)
    install_apptainer.provide(changes, {"allow_replace": False})
    assert (changes.actions[0].startswith(first), changes.actions[-1]) == (True, "install apptainer"), changes.actions


def test_the_role_needs_the_sites_enroot_and_its_hook_mounts_only_missing_devices(tmp_path):
    with pytest.raises(SetupError, match=r"enroot is not installed\. The role uses the site's own"):
        install_enroot.provide(Changes(False), {})
    for name in ("squashfuse", "fuse-overlayfs"):
        program(tmp_path / "bin" / name, "")
    program(tmp_path / "bin/enroot", f'config::export ENROOT_SYSCONF_PATH  "{tmp_path}"\nexport ENROOT_VERSION="3.5.0"')
    first, again = Changes(False), Changes(False)
    assert install_enroot.provide(first, {}) == install_enroot.provide(again, {}) == (3, 5, 0)
    assert (bool(first.actions), again.actions) == (True, [])
    hook = tmp_path / "hooks.d" / install_enroot.HOOK_NAME
    hook.write_text(hook.read_text().replace("/dev/kfd", "/dev/null").replace("/dev/dri", "/dev/zero"))
    (tmp_path / "root/dev/zero").mkdir(parents=True)
    env = {"ENROOT_ROOTFS": "root", "ENROOT_MOUNTS": "mounts", "MELLANOX_VISIBLE_DEVICES": "none"}
    subprocess.run([hook], env=env, check=True)
    assert [line.split()[:2] for line in (tmp_path / "mounts").read_text().splitlines()] == [["/dev/null"] * 2]
