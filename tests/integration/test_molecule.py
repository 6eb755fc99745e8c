"""Run every molecule scenario on two new lab hosts."""

import pytest

from tests.support.ansible import CHECKOUT, ansible

SCENARIOS = sorted(path.parent.name for path in CHECKOUT.glob("extensions/molecule/*/molecule.yml"))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(scenario, tmp_path):
    command = ["-m", "tests.lab", "--hosts", "fresh,used", "molecule", "test", "-s", scenario]
    done = ansible("python", *command, env={"MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path), "NO_COLOR": "1"})
    assert done.returncode == 0, done.stdout
    assert "Verifier completed successfully" in done.stdout
