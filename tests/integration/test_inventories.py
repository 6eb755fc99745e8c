"""Inventories as people write them, read by Ansible and then by preflight."""

import json

import pytest

from tests.support.ansible import CHECKOUT, ansible

CLEAN = """
rocm_level: quick
rocm_allow_reboot: false
rocm_users: [ann, bob]
rocm_images: [rocm/primus:v26.4]
rocm_expect: {gpus: 8, model: MI300X, rocm_version: "7.10"}
validate_read_timeout: 8
validate_waivers: [{check: pcie.link, hosts: [node03], reason: riser, until: 2027-01-31}]
"""
LOOSE = """
rocm_level: Quick
rocm_allow_reboot: "no"
rocm_users: ann, bob
rocm_images: rocm/primus:v26.4
rocm_expect: {gpus: "8", model: AMD Instinct MI300X, rocm_version: "7.10"}
validate_read_timeout: "8"
validate_waivers: {check: pcie.link, host: node03, reason: riser, until: "2027-01-31"}
"""
INI = """; the rack by the door
[gpu_nodes]
ini rocm_level=QUICK validate_read_timeout="8"   # a comment

[gpu_nodes:vars]
rocm_allow_reboot = no  # not on Fridays
rocm_users=[ann, bob]
rocm_images=rocm/primus:v26.4 ; the newest
rocm_expect={gpus: 8, model: mi300x, rocm_version: "7.10"}
validate_waivers=[{check: pcie.link, hosts: node03, reason: riser, until: 2027-01-31}]
"""
PER_RUN_SETTINGS = {"__started": None, "__inventory": None}


def yaml_inventory(name, variables):
    return f"gpu_nodes:\n  hosts:\n    {name}:" + variables.replace("\n", "\n      ")


def preflight(folder, files, roles=("container_images", "validate")):
    """What the run printed, and each host's settings."""
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    arguments = json.dumps({"roles": roles})
    command = ["all", "-m", "gpuops.rocm.preflight", "-a", arguments, *(f"-i{folder / name}" for name in files)]
    done = ansible("ansible", *command, env={"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"})
    answers = [part.partition(" | SUCCESS => ") for part in done.stdout.replace("\n}\n", "\n}\0").split("\0")]
    found = {head.split()[-1]: json.loads(body)["settings"] for head, success, body in answers if success}
    return " ".join(done.stdout.split()), {name: {**each, **PER_RUN_SETTINGS} for name, each in found.items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("hosts.yml", yaml_inventory("loose", LOOSE)),
        ("hosts.yml", yaml_inventory("windows", LOOSE).replace("\n", "\r\n").encode("utf-8-sig")),
        ("cluster", INI.replace("\n", "\r\n")),
    ],
    ids=["loose YAML", "YAML from Windows", "INI from Windows"],
)
def test_a_loosely_typed_inventory_gives_the_same_settings_as_a_clean_one(tmp_path, name, content):
    alone = preflight(tmp_path, {name: content})
    (clean,) = preflight(tmp_path, {"clean.yml": yaml_inventory("clean", CLEAN)})[1].values()
    assert clean["rocm_expect"] == {"gpus": 8, "model": "MI300X", "rocm_version": "7.10"}
    assert list(alone[1].values()) == [clean], alone[0]
    assert "WARNING" not in alone[0]


def test_unquoted_versions_and_typos_are_reported(tmp_path):
    lines = [
        "a rocm_expect='{rocm_version: 7.10}'",
        "b rccl_tests_ref=2.10",
        "c rocm_users='[ann, bob'",
        "d rocm_expects='{gpus: 8}' rocm_site=basement",
    ]
    output, found = preflight(tmp_path, {"cluster": "\n".join(lines)}, ["rccl_tests"])
    assert 'rocm_expect.rocm_version is 7.1. Put the version in quotes, as in \\"7.10\\"' in output
    assert "rccl_tests_ref is the number 2.1. Put it in quotes" in output
    assert "rocm_users starts like a list or a mapping, and is neither" in output
    assert "has no variable rocm_expects. Did you mean rocm_expect?" in output
    assert list(found) == ["d"]
    assert "rocm_site" not in output


@pytest.mark.parametrize(
    ("text", "encoding"), [("node01\n", "utf-8-sig"), ("[gpu_nodes]\nnode01\n", "utf-8-sig"), (INI, "utf-16")]
)
def test_an_ini_file_with_a_byte_order_mark_is_refused(tmp_path, text, encoding):
    (tmp_path / "cluster").write_bytes(text.encode(encoding))
    done = ansible("ansible-playbook", CHECKOUT / "playbooks/validate.yml", "-i", "cluster", cwd=tmp_path)
    assert done.returncode != 0
    assert "starts with a byte order mark" in " ".join(done.stdout.split())
    assert not (tmp_path / "reports").exists()
