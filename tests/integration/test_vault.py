"""Secrets from Vault pass the roles' variable checks and are never printed, on the oldest ansible-core too."""

import json
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.redact import is_secret
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import prepare

from tests.support import tools
from tests.support.ansible import CHECKOUT, ansible
from tests.support.vault import vault_flags, vaulted

SECRET = "hunter2hunter2"
VARIABLES = {
    "amdgpu_driver_proxy": "\n  URL",
    "rocm_sdk_proxy": "\n  URL",
    "container_images_logins": "\n- registry: example.com\n  username: robot\n  password: WORD",
    "repair_power_command": "\n  WORD",  # no role reads it; test_slurm_site.py runs it from Vault
    "validate_notify": "\n  WORD",
    "train_secrets": "\n  HF_TOKEN: WORD",
    "vllm_api_key": "\n  WORD",
    "vllm_hf_token": "\n  WORD",
}
ROLES = ["amdgpu_driver", "rocm_sdk", "container_engine", "container_images", "fabric", "validate"]
ROLES += ["primus", "pytorch", "train", "vllm"]


def test_every_secret_variable_is_listed_here():
    assert set(filter(is_secret, prepare())) == set(VARIABLES)


@pytest.mark.parametrize("core", [pytest.param("oldest", marks=pytest.mark.release), "pinned"])
def test_vaulted_secrets_are_accepted_and_not_shown(tmp_path, core):
    text = "".join(f"{name}:{value}\n" for name, value in VARIABLES.items())
    text = text.replace("URL", vaulted(f"http://ann:{SECRET}@127.0.0.1:1")).replace("WORD", vaulted(SECRET))
    flags = vault_flags(tmp_path, f"{text}train_model: llama3.1_8B\nvllm_model: some/model\n")
    specs = [yaml.safe_load((CHECKOUT / f"roles/{role}/meta/argument_specs.yml").read_text()) for role in ROLES]
    spec = {name: option for each in specs for name, option in each["argument_specs"]["main"]["options"].items()}
    tasks = [{"validate_argument_spec": {"argument_spec": spec}}, {"gpuops.rocm.preflight": {"roles": ROLES}}]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    folder = tools.installed(core) if core == "oldest" else Path(sys.executable).parent
    done = ansible(folder / "ansible-playbook", tmp_path / "play.yml", "-i", "node01,", "-vvv", *flags)
    assert done.returncode == 0, done.stdout
    assert SECRET not in done.stdout
