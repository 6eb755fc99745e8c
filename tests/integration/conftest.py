"""Test files run in parallel. The tests of one file share a lab, so they stay together and in order."""

import pytest

INDEPENDENT = ("test_benchmarks", "test_molecule", "test_versions")
# The slowest files start first. One that started late would still run after the others, with a core idle.
LONGEST = (
    *(
        "test_release",
        "test_slurm_site",
        "test_fabric",
        "test_leaf_spine",
        "test_apptainer",
        "test_accept",
        "test_train_survive",
        "test_rpm_systems",
        "test_amdgpu_driver",
    ),
    *("test_first_run", "test_serve", "test_gate_faults", "test_train_primus", "test_demo", "test_site"),
    *("test_native_site", "test_slurm_gate", "test_slurm_admin", "test_docker", "test_container_images"),
    *("test_benchmarks", "test_node_roles", "test_loop", "test_pytorch", "test_rocm_sdk", "test_repair"),
    *("test_train_login", "test_tutorial"),
    *("test_real_tools", "test_absent", "test_train", "test_tuning", "test_upgrade", "test_native", "test_molecule"),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: LONGEST.index(item.path.stem) if item.path.stem in LONGEST else len(LONGEST))
    for item in items:
        if item.path.parent.name == "integration" and item.path.stem not in INDEPENDENT:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
