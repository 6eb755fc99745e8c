"""Run every molecule scenario on two new lab hosts."""

import pytest
import yaml

from tests.lab import detached
from tests.support.ansible import CHECKOUT, ansible

FOLDER = CHECKOUT / "extensions/molecule"
SCENARIOS = sorted(path.parent.name for path in FOLDER.glob("*/molecule.yml"))
FULL_SEQUENCE = "rdma"  # only this scenario runs molecule's create and destroy playbooks


def molecule(scenario, folder, *options):
    env = {"MOLECULE_EPHEMERAL_DIRECTORY": str(folder), "NO_COLOR": "1"}
    done = ansible("molecule", *options, "test", "-s", scenario, env=env)
    assert done.returncode == 0, done.stdout
    assert "Verifier completed successfully" in done.stdout


def test_molecule_starts_and_ends_the_hosts_of_a_scenario(tmp_path):
    try:
        molecule(FULL_SEQUENCE, tmp_path)
        assert not (tmp_path / "lab").exists()
    finally:
        detached.destroy(tmp_path / "lab")


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name != FULL_SEQUENCE])
def test_scenario(scenario, tmp_path):
    shared, own = (yaml.safe_load((FOLDER / name).read_text()) for name in ("config.yml", f"{scenario}/molecule.yml"))
    for step in ("create", "destroy"):
        shared["scenario"]["test_sequence"].remove(step)
    (tmp_path / "config.yml").write_text(yaml.safe_dump(shared))
    (tmp_path / "run/lab").mkdir(parents=True)
    with detached.hosts(tmp_path / "run/lab", own.get("ansible", {}).get("env", {})):
        molecule(scenario, tmp_path / "run", "--base-config", tmp_path / "config.yml")
