"""The manifest of the launcher kubernetes, under a real control plane."""

import json

import pytest
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import plan

from tests.lab import Lab
from tests.lab.kubernetes import Kubernetes
from tests.support.train_plans import LOST_GPU, host, settings, validated

pytestmark = pytest.mark.release
APPLY = "kubectl apply --validate=strict --warnings-as-errors -f -"


@pytest.fixture(scope="module")
def cluster():
    with Lab() as lab:
        yield Kubernetes(lab)


def manifest(names, unfit=(), **variables):
    """``names`` maps each host's inventory name to its hostname."""
    own = settings(train_launcher="kubernetes", **variables)
    hosts = [host(name, own, hostname=hostname) for name, hostname in names.items()]
    verdicts = {name: validated(findings=[LOST_GPU] * (name in unfit)) for name in names}
    return plan.launch(hosts, verdicts, None)["manifest"]


def test_each_rank_gets_a_fit_node_of_its_own_and_one_failure_ends_the_job(cluster, tmp_path):
    # By free GPUs alone, both ranks would fit on either of the first two.
    cluster.add_nodes({"node1": 16, "node2": 16, "node3": 8, "other": 16})
    (tmp_path / "7b_Run.py").write_text("print('é')\n")
    job = {"train_script": "7b_Run.py", "inventory_dir": str(tmp_path), "train_image": "own/torch:1", "train_nodes": 2}
    cluster.host.run(APPLY, stdin=manifest({name: name for name in ("node1", "node2", "node3")}, ["node1"], **job))

    def placed():
        pods = [pod for pod in cluster.get("pods")["items"] if "nodeName" in pod["spec"]]
        return len(pods) == 2 and sorted(pods, key=lambda pod: pod["spec"]["hostname"])

    first, second = pods = cluster.wait(placed, "both pods to be placed")
    assert {pod["spec"]["nodeName"] for pod in pods} == {"node2", "node3"}
    container = second["spec"]["containers"][0]
    assert f"--master_addr={first['spec']['hostname']}.{first['spec']['subdomain']}" in container["command"]
    annotation = container["env"][0]["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
    assert [pod["metadata"]["annotations"][annotation] for pod in pods] == ["0", "1"]
    service = cluster.get(f"service/{first['spec']['subdomain']}")
    assert service["spec"]["selector"].items() <= first["metadata"]["labels"].items()

    failed = json.dumps({"status": {"phase": "Failed"}})
    cluster.host.run(f"kubectl patch pod {second['metadata']['name']} --subresource=status -p '{failed}'")
    cluster.wait(lambda: "deletionTimestamp" in cluster.get(f"pod/{first['metadata']['name']}")["metadata"], "its end")
    assert len(cluster.get("pods")["items"]) == 2


def test_a_primus_job_is_accepted_whatever_the_inventory_calls_its_nodes(cluster):
    names = {"fd00::1": "GPU-1", f"gpu-2.{'rack.' * 12}example1": "gpu-2"}
    job = {"train_model": "llama3.1_8B", "train_data_dir": "/shared", "train_mounts": "/mnt/a:/data:ro"}
    text = manifest(names, **job, train_name="A." * 31, train_kubernetes_resources={"rdma/hca": 1, "memory": "64Gi"})
    assert "job.batch/" in cluster.host.run(f"{APPLY} --dry-run=server", stdin=text).stdout
    assert "- gpu-1\n" in text
