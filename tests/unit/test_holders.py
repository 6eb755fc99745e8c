"""Finding the Slurm job of a process that holds a GPU. Paths and titles follow Slurm 26.05's cgroup_v2.c and log.c."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.holders import running_job
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.take import take

from tests.sim import write_node
from tests.support.nodes import check
from tests.unit.test_bundles import bundled

SCOPE = "0::/system.slice/slurmstepd.scope"
OURS, OTHER = "s5K1KKYAYG5D00", "s5K1KKYAYG5E00"
IDLE = ("/usr/sbin/slurmstepd\0infinity", f"{SCOPE}/system")
NEIGHBOUR = ("slurmstepd: [12.0]", f"{SCOPE}/{OTHER}/step_0/slurm")
TASK = f"{SCOPE}/{OURS}/step_0/user/task_0"


def node(folder, cgroup, steps):
    root = write_node(folder, "mi300x_single", ["gpu_busy"])
    (root / "proc/4242/cgroup").write_text(cgroup)
    for pid, (title, own) in enumerate(steps, 100):
        (root / f"proc/{pid}").mkdir()
        for name, text in (("comm", "slurmstepd"), ("cmdline", title), ("cgroup", own)):
            (root / f"proc/{pid}/{name}").write_text(text)
    return root


@pytest.mark.parametrize(
    ("cgroup", "steps", "job"),
    [
        ("4:devices:/slurm/uid_1000/job_77/step_0", [], "77"),
        (f"{SCOPE}/job_77/step_0/user/task_0", [NEIGHBOUR], "77"),
        (TASK, [IDLE, NEIGHBOUR, ("slurmstepd: [77.extern stepmgr]", f"{SCOPE}/{OURS}/step_extern/slurm")], "77"),
        (TASK, [IDLE, NEIGHBOUR], OURS),
        (f"0::/system.slice/{OURS}.scope", [NEIGHBOUR], None),
    ],
)
def test_the_holders_job_is_named_also_from_a_bundle(tmp_path, cgroup, steps, job):
    root = node(tmp_path / "node", cgroup, steps)
    for result in (check(root), inspect({"bundle": bundled(root, tmp_path)})):
        assert [holder["slurm_job"] for holder in result["facts"]["gpus"][0]["holders"]] == [job]


@pytest.mark.parametrize(("title", "job"), [("[77.0]", "77"), (f"[{OURS}.batch]", OURS), ("[Invalid]", None)])
def test_a_running_job_is_named_by_its_steps_title(tmp_path, title, job):
    root = node(tmp_path, TASK, [IDLE, (f"slurmstepd: {title}", "")])
    assert running_job(take(str(root), running_job)) == job
