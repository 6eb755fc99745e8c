"""The train role's variables, whether it starts a job, and on which nodes."""

import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import plan
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training.hosts import Host

from tests.support.train_plans import LOST_GPU, host, launch, settings, validated

SECRET = "hf_0123456789abcdef"
SCRIPT = {"train_script": "/work/run.py"}
MODEL = {"train_model": "llama3.1_8B"}


@pytest.fixture(autouse=True)
def _no_override(monkeypatch):
    monkeypatch.delenv("DOCKER_IMAGE", raising=False)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"train_model": "llama3.1_7B"}, "Did you mean 'llama3.1_"),
        ({**MODEL, **SCRIPT}, "train_model and train_script are set"),
        ({**MODEL, "train_precision": "fp4"}, "not one of BF16, FP8"),
        ({**MODEL, "train_python": "python3"}, "are for train_script"),
        ({**MODEL, "primus_backend": "maxtext"}, "name one in train_config"),
        ({**SCRIPT, "train_nodes": 0}, "train_nodes is 0"),
        ({**SCRIPT, "train_nodes": 2, "train_launcher": "single"}, "Use ssh"),
        ({**SCRIPT, "train_name": "../x"}, "train_name is"),
        ({**SCRIPT, "train_args": "--name 'open"}, "cannot be split"),
        ({**SCRIPT, "train_args": {"steps": 1}}, "a list of its words"),
        ({**SCRIPT, "train_env": {"NODE_RANK": 1}}, "the launcher provides"),
        ({**SCRIPT, "train_env": {"HF_TOKEN": SECRET}}, "Move it to train_secrets"),
        ({**SCRIPT, "train_secrets": {"KEY": SECRET}, "train_args": f"--key={SECRET}"}, "ps would show"),
        ({**SCRIPT, "train_secrets": {"DOCKER_KEY": SECRET}}, "on its command line"),
        ({**SCRIPT, "train_secrets": {"KEY": f"{SECRET}\nmore"}}, "not one line"),
        ({**SCRIPT, "train_secrets": [SECRET]}, "it is secret"),
        ({**SCRIPT, "train_mounts": ["data"]}, "Write /data"),
        ({**SCRIPT, "train_slurm_args": "-p gpu -- rm"}, "options of srun"),
        ({**SCRIPT, "train_launcher": "kubernetes"}, "needs an image"),
        ({**MODEL, "train_launcher": "kubernetes", "train_action": "stop"}, "kubectl delete"),
        ({**SCRIPT, "train_stall_seconds": 1}, "Give 5 or more"),
        ({**MODEL, "train_launcher": "kubernetes", "train_restarts": 1}, "which a pod lacks"),
        ({**SCRIPT, "train_launcher": "slurm", "train_restarts": 1, "train_slurm_args": "-x a"}, "Limit them with -l"),
        ({**MODEL, "train_project": "."}, "needs a train_script"),
        ({"train_script": "absent.py"}, "give its full path"),
        ({"primus_release": 26.10}, "Put it in quotes"),
        ({"primus_release": "latest"}, "Write it like v26.4"),
        ({"primus_repository": f"https://ada:{SECRET}@example.org/x"}, "holds a login"),
        ({"primus_dir": "~/"}, "primus_dir is"),
        ({"primus_install": "bare_metal", "primus_backend": "maxtext"}, "PyTorch alone"),
    ],
)
def test_bad_variables_are_refused_without_showing_a_secret(variables, message):
    with pytest.raises(InputError, match=message) as caught:
        settings(**variables)
    assert SECRET not in str(caught.value)


def test_variables_as_people_type_them_name_the_same_job():
    clean = settings(**MODEL, train_precision="FP8", train_nodes=2, train_args=["--training.steps", 9])
    typed = settings(
        train_model="meta-llama/Llama-3.1-8B", train_precision="fp8", train_nodes="2", train_args="--training.steps 9"
    )
    assert (typed["train_name"], typed["__train_identity"]) == ("llama3.1_8B-FP8", clean["__train_identity"])


def test_settings_hold_only_the_names_of_secrets(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", f"{SECRET}\r\n")
    own = settings(**SCRIPT, train_secrets={"S3_KEY": SECRET, "WANDB_API_KEY": ""})
    assert own["__train_secret_names"] == ["HF_TOKEN", "S3_KEY"]
    assert SECRET not in json.dumps(own)


def test_docker_image_overrides_primus_image_which_overrides_the_releases_image(monkeypatch):
    assert settings()["__primus_image"] == "docker.io/rocm/primus:v26.4"
    assert settings(primus_backend="maxtext")["__primus_image"].endswith("training:maxtext-v26.4-jax0.9.1-te2.12.0")
    assert settings(primus_image="own/primus:1")["__primus_image"] == "own/primus:1"
    monkeypatch.setenv("DOCKER_IMAGE", "rocm/primus:v26.4")
    assert settings()["__primus_warning"] is None
    overridden = settings(primus_image="own/primus:1")
    assert overridden["__primus_image"] == "rocm/primus:v26.4"
    assert "in place of the pinned own/primus:1" in overridden["__primus_warning"]


def known(state, action="start", same=True, reached=True):
    """node1 ran the job, and node2 only knows of it."""
    own = settings(**SCRIPT, train_action=action)
    identity = own["__train_identity"] if same else "other"
    record = {"id": "a", "number": 3, "created": 0, "identity": identity, "nodes": ["node1"], "supervised": ["node1"]}
    first = host("node1", own, record, {"state": state}) if reached else Host("node1", own, {"unreachable": True})
    return [first, host("node2", own, record)]


@pytest.mark.parametrize("state", ["running", "succeeded", "failed", "stopped", "lost"])
def test_a_rerun_starts_nothing(state):
    assert not plan.decide(known(state), False)["start"]
    assert not plan.decide(known(state, reached=False), False)["start"]


@pytest.mark.parametrize("change", [{"action": "restart"}, {"same": False}])
def test_a_new_run_needs_the_old_one_to_be_over(change):
    hosts = known("failed", **change)
    assert plan.decide(hosts, False)["start"]
    assert plan.launch(hosts, {"node1": validated(), "node2": validated()})["record"]["number"] == 4
    with pytest.raises(InputError, match="Stop it first"):
        plan.decide(known("running", **change), False)
    with pytest.raises(InputError, match="may still run on node1"):
        plan.decide(known("running", **change, reached=False), False)


def test_a_job_must_be_named_and_known():
    with pytest.raises(InputError, match="Set train_model"):
        plan.decide([Host("node1", settings(), {})], False)
    with pytest.raises(InputError, match="No node knows a job named typo"):
        plan.decide([host("node1", settings(train_name="typo", train_action="stop"))], False)


def test_a_model_needs_a_token_but_check_mode_only_warns():
    hosts = [host("node1", settings(**MODEL))]
    assert "needs HF_TOKEN" in plan.decide(hosts, True)["warnings"][0]
    with pytest.raises(InputError, match="needs HF_TOKEN"):
        plan.decide(hosts, False)


def test_validation_uses_the_jobs_image_or_python():
    def runtime(**variables):
        return plan.decide([host("node1", settings(**variables))], True)["validate"]["node1"]

    assert runtime(**MODEL) == {"python": "", "image": "docker.io/rocm/primus:v26.4"}
    assert runtime(**MODEL, primus_install="bare_metal")["python"] == "/home/ada/primus-env/venv/bin/python"
    assert runtime(**SCRIPT, train_python="/v/python") == {"python": "/v/python", "image": ""}
    assert runtime(**MODEL, validate_python="/own") == {"python": "/own", "image": ""}


def test_the_job_takes_the_largest_set_of_similar_fit_idle_nodes():
    own = settings(**MODEL)
    changes = {2: {"lack": "No Primus."}, 3: {"busy_with": ["other"]}, 5: {"image_id": "2e"}}
    hosts = [host(f"node{number}", own, **changes.get(number, {})) for number in range(1, 8)]
    facts = {each.name: validated("MI300X" if each.name == "node4" else "MI355X") for each in hosts}
    facts["node1"] = validated(findings=[LOST_GPU])
    record = plan.launch(hosts, facts)["record"]
    assert (record["nodes"], record["gpus"]) == (["node6", "node7"], 16)
    assert sorted(record["left_out"]) == [
        "node1: It is not fit: gpu.count: A GPU is gone.",
        "node2: No Primus.",
        "node3: The job other runs on it.",
        "node4: Its GPU model is MI300X, and that of node6 is MI355X.",
        "node5: Its image is 2e, and that of node6 is 1d.",
    ]
    assert launch(3, **MODEL, train_launcher="single")["record"]["nodes"] == ["node1"]


def test_ranks_follow_the_visible_gpus_and_never_exceed_them():
    assert launch(1, **SCRIPT, train_env={"HIP_VISIBLE_DEVICES": "4,5"})["record"]["gpus"] == 2
    with pytest.raises(InputError, match="has 8 GPUs for the job, and train_gpus is 9"):
        launch(1, **SCRIPT, train_gpus=9)


def test_nodes_connect_over_the_fabrics_interface_and_train_env_wins():
    second = launch(**SCRIPT, train_env={"NCCL_IB_HCA": "mlx5_9"})["launches"]["node2"]
    assert {"--node_rank=1", "--master_addr=10.1.0.1", "--nproc_per_node=8"} <= set(second["argv"])
    assert (second["env"]["NCCL_SOCKET_IFNAME"], second["env"]["NCCL_IB_HCA"]) == ("=eth1", "mlx5_9")


def test_nodes_that_would_wait_for_ever_for_the_tokenizer_are_refused():
    own = settings(**MODEL)
    hosts = [host(name, own, data_is_local=True) for name in ("node1", "node2")]
    with pytest.raises(InputError, match="node2 would wait for it for ever"):
        plan.launch(hosts, {"node1": validated(), "node2": validated()})


def test_the_job_is_stopped_if_one_of_its_nodes_did_not_start():
    own, record = settings(**SCRIPT), {"id": "a", "nodes": ["node1", "node2"], "supervised": ["node1", "node2"]}
    first, bystander = host("node1", own, record, {"state": "running"}), Host("node3", own, {"unreachable": True})
    assert plan.confirm(record, [first, host("node2", own, record, {"state": "running"}), bystander])["stop"] == {}
    assert plan.confirm(record, [first, Host("node2", own, {"failed": True})])["stop"]["id"] == "a"
