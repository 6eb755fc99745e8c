"""fabric.env reaches the programs that we start. tests/integration covers workspaces and runs across nodes."""

from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import jobs, rails
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rccl import measure
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm import hub, unit
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import plan

from tests.support.train_plans import host, settings, validated

PORT = {"fabric": True, "gids": None, "device": "a", "port": 1, "link_layer": "", "rate_gbit_s": 400, "state": "ACTIVE"}


@pytest.fixture
def fabric_file():
    text = "NCCL_IB_TC=104\nIONIC_LOCKFREE=all\nNCCL_SOCKET_IFNAME=eth1\n"
    with mock.patch.object(jobs, "read", {"/etc/gpuops/fabric.env": text}.get):
        yield


@pytest.mark.usefixtures("fabric_file")
def test_vllm_gets_fabric_env_below_its_own_variables_and_stays_on_loopback():
    env = unit.variables({"env": {"IONIC_LOCKFREE": "none"}}, "/data", hub.DEFAULT_URL)
    assert [env[name] for name in ("NCCL_IB_TC", "IONIC_LOCKFREE", "NCCL_SOCKET_IFNAME")] == ["104", "none", "lo"]


@pytest.mark.usefixtures("fabric_file")
def test_rccl_tests_on_one_node_get_the_whole_file():
    env = measure._defaults({"gpus": [], "variables": {}})
    assert (env["NCCL_IB_TC"], env["IONIC_LOCKFREE"]) == ("104", "all")


@pytest.mark.parametrize(
    ("env", "flags"),
    [
        ({"NCCL_IB_TC": "104", "NCCL_IB_SL": "3"}, ["--tclass=104", "--sl=3"]),
        ({"NCCL_IB_TC": "0x68"}, ["--tclass=104"]),
        ({"NCCL_IB_TC": "0150"}, ["--tclass=104"]),
        ({"NCCL_IB_TC": "-1", "NCCL_IB_SL": "high"}, []),
        ({}, []),
    ],
)
def test_perftest_uses_rccls_traffic_class_and_service_level(env, flags):
    (rail,) = rails.of_node([PORT], env)
    assert [flag for flag in rails.flags(rail, 1) if "=" in flag] == flags


@pytest.mark.parametrize(("usage", "bound"), [("  --bind_source_ip  Source IP", True), ("  --source_ip ", False)])
def test_perftests_server_listens_on_loopback_where_it_can(usage, bound):
    with mock.patch.object(rails, "usage", return_value=usage):
        assert ("--bind_source_ip=127.0.0.1" in rails.server_command(rails.of_node([PORT], {})[0], 1)) == bound


def test_a_kubernetes_job_is_refused_if_only_some_nodes_have_fabric_env():
    own = settings(train_script="/work/train.py", train_image="own:1", train_launcher="kubernetes")

    def manifest(*hosts):
        return plan.launch(hosts, {each.name: validated() for each in hosts})["manifest"]

    with pytest.raises(InputError, match="missing or empty on node2"):
        manifest(host("node1", own), host("node2", own, fabric_env={}))
    assert "hostPath:\n          path: /etc/gpuops" in manifest(host("node1", own))
    assert "path: /etc/gpuops" not in manifest(host("node2", own, fabric_env={}))
