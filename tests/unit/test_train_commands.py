"""Every flag, variable and config path that we give primus-cli, against what upstream's source accepts."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.primus import checklist
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.primus import upstream as ours
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import plan

from tests.support import primus
from tests.support.primus import upstream
from tests.support.train_plans import host, launch, settings, validated

TOKEN = "hf_0123456789abcdef"
ATOMICS = {"PRIMUS_TURBO_ATTN_V3_ATOMIC_FP32": "1", "NVTE_CK_IS_V3_ATOMIC_FP32": "1"}
MODEL = {"train_model": "llama3.1_8B", "train_secrets": {"HF_TOKEN": TOKEN, "WANDB_API_KEY": ""}}
AWKWARD = ["a b", "$(touch pwned)", "$HOME", "'; echo \"", "{{ 1 }}"]


@pytest.fixture(autouse=True)
def _no_override(monkeypatch):
    monkeypatch.delenv("DOCKER_IMAGE", raising=False)


@pytest.fixture
def checkout(tmp_path):
    return primus.write(tmp_path / "Primus")


def run(argv, folder, **env):
    path = f"{folder}/bin:{os.path.dirname(sys.executable)}:/usr/bin:/bin"
    return subprocess.run(argv, cwd=folder, env={"PATH": path, **env}, capture_output=True, text=True, timeout=120)


def program(folder, name, script):
    primus.write(folder, {f"bin/{name}": f"#!/bin/bash\n{script}\n"})
    (folder / "bin" / name).chmod(0o755)


def assert_known_options(words, known):
    """Raises KeyError for an option that is not in ``known``, which gives each option's number of values."""
    while words:
        words = words[1 + known[words[0]] :]


@pytest.mark.parametrize("precision", ["BF16", "FP8"])
@pytest.mark.parametrize("model", ["llama3.1_8B", "llama3.1_70B", "deepseek"])
@pytest.mark.parametrize(("gpu", "folder"), [("MI300X",) * 2, ("MI325X",) * 2, ("MI350X", "MI355X"), ("MI355X",) * 2])
def test_each_model_gets_its_gpus_config_and_variables(gpu, folder, model, precision):
    given = {**MODEL, "train_model": model, "train_precision": precision, "train_data_dir": "/shared"}
    part = launch(2, gpu, **given)["launches"]["node2"]
    argv, env = part["argv"], part["env"]
    own = argv[argv.index("runner/primus-cli") + 1 :]
    split = own.index("--")
    assert (own[0], own[split + 1 : split + 3]) == ("direct", ["train", "pretrain"])
    assert_known_options(own[1:split], upstream.DIRECT_OPTIONS)
    assert_known_options(own[split + 3 :], upstream.COMMANDS["train pretrain"])
    config = own[own.index("--config") + 1]
    assert config in upstream.CONFIG_PATHS
    assert re.fullmatch(rf".*/{folder}/{model}.*-{precision}-pretrain.yaml", config)
    assert {word[6:] for word in argv if word.startswith("--env=")} == {*env, "HF_TOKEN"}
    assert set(env) - upstream.VARIABLES == {"PYTHONUNBUFFERED"}
    assert {name: env[name] for name in ATOMICS if name in env} == (ATOMICS if gpu in ("MI300X", "MI325X") else {})
    assert [env[name] for name in upstream.PLACE] == ["2", "1", "8", "10.1.0.1", "29500"]


def test_a_gpu_or_model_without_a_config_is_refused():
    with pytest.raises(InputError, match="node1 has MI210"):
        launch(1, "MI210", **MODEL)
    with pytest.raises(InputError, match="has no examples/torchtitan/configs/MI300X/deepseek_v3_236b-BF16"):
        launch(1, "MI300X", train_model="deepseek_v3_236b")


@pytest.mark.parametrize(("words", "reason"), upstream.REFUSED.items())
def test_the_stand_in_refuses_what_upstream_does(checkout, words, reason):
    done = run(["bash", "runner/primus-cli", *words.split()], checkout, GPUS_PER_NODE="1")
    assert (done.returncode > 0, reason in done.stderr) == (True, True)


def test_our_variables_survive_upstreams_env_sh_on_bare_metal(checkout):
    done = run(ours.on_bare_metal("/opt/my env", ATOMICS, ours.direct(checklist.GEMM)), checkout)
    assert done.returncode == 0, done.stderr
    assert {"[INFO] NVTE_CK_IS_V3_ATOMIC_FP32=1", "[INFO] PRIMUS_BASE=/opt/my env"} <= set(done.stdout.splitlines())


@pytest.mark.parametrize("install", ["container", "bare_metal"])
def test_under_slurm_a_task_gets_its_node_rank_and_the_token_is_on_no_command_line(checkout, install):
    given = {**MODEL, "train_model": None, "train_command": "preflight", "train_slurm_args": "-p gpu --time=9:00:00"}
    found = launch(2, "MI300X", **given, train_launcher="slurm", primus_install=install)
    part = found["launches"]["node1"]
    argv = part["argv"]
    assert "--nodes=2 --nodelist=node1,node2 --ntasks-per-node=1 --gres=gpu:8" in shlex.join(argv)
    assert TOKEN not in found["text"]
    task = argv[argv.index("--time=9:00:00") + 1 :]
    if install == "container":  # the engine hands on the variables that are named, and no others
        assert {"--group-add=992", "--device=/dev/zero", "--env=HF_TOKEN", "docker.io/rocm/primus:v26.4"} <= set(task)
        named = [f'{word[6:]}="${word[6:]}"' for word in task if word.startswith("--env=")]
        task = ["sh", "-c", f'exec env -i PATH="$PATH" {" ".join(named)} bash "$@"', *task[task.index(ours.CLI) - 1 :]]
    primus.write(checkout, found["files"])
    step = ["sh", "-c", 'eval "$(sh prolog | grep ^export)"; exec "$@"', "sh", *task]
    done = run(step, checkout, **part["env"], SLURM_NODEID="1", SLURMD_NODENAME="node2", SLURM_JOB_NODELIST="node[1-2]")
    assert done.returncode == 0, done.stderr
    expected = {"MASTER_ADDR=10.1.0.1", "MASTER_PORT=29500", "NNODES=2", "NODE_RANK=1", "NCCL_IB_HCA==mlx5_2:1"}
    assert expected <= {line.removeprefix("[INFO] ") for line in done.stdout.splitlines()}


@pytest.mark.parametrize(
    ("own", "expected"), [("", ["--cpus-per-task=192"]), ("-c 8", []), ("--cpus-per-gpu=4", ["--cpus-per-gpu=4"])]
)
def test_under_slurm_a_task_asks_for_all_cores_unless_the_user_has_chosen(own, expected):
    argv = launch(2, **MODEL, train_launcher="slurm", train_slurm_args=own)["launches"]["node1"]["argv"]
    assert [word for word in argv if word.startswith("--cpus-per-")] == expected


@pytest.mark.parametrize(
    ("releases", "tag", "image", "jax"),
    [
        ("v26.2 26.2.0", "v26.2", "v26.2", "v26.2"),
        ("v26.3.1", "v26.3.1", "v26.3", "v26.3.1"),
        ("v26.4 v26.4.0", "v26.4.0", "v26.4", "v26.4-jax0.9.1-te2.12.0"),
        ("v26.5.1", "v26.5.1", "v26.5", "v26.5"),
    ],
)
def test_each_spelling_of_a_release_gives_its_tag_and_image(releases, tag, image, jax):
    for release in releases.split():
        found = settings(primus_release=release)
        assert (found["primus_ref"], found["__primus_image"]) == (tag, f"docker.io/rocm/primus:{image}")
        assert settings(primus_release=release, primus_backend="maxtext")["__primus_image"].endswith(f":maxtext-{jax}")


def test_bare_metal_is_refused_for_a_release_that_has_no_script_for_it():
    with pytest.raises(InputError, match=r"v26\.3 has no script for bare metal"):
        settings(primus_release="v26.3", primus_install="bare_metal")


def test_arguments_stay_text_in_the_releases_that_give_them_to_eval():
    def last(release):
        found = launch(1, **MODEL, train_args=AWKWARD, primus_release=release)
        return found["launches"]["node1"]["argv"][-len(AWKWARD) :]

    assert shlex.split(" ".join(last("v26.3.1"))) == last("v26.4") == AWKWARD


def test_a_tokenizer_argument_does_not_bypass_the_token_and_shared_folder_checks():
    given = {"train_model": "llama3.1_8B", "train_args": "--model.hf_assets_path /data/llama"}
    with pytest.raises(InputError, match="needs HF_TOKEN"):
        plan.decide([host("node1", settings(**given))], check_mode=False)
    hosts = [host(name, settings(**given), data_is_local=True) for name in ("node1", "node2")]
    with pytest.raises(InputError, match="node2 would wait for it for ever"):
        plan.launch(hosts, {each.name: validated() for each in hosts})


@pytest.mark.parametrize(
    ("name", "value", "launcher", "refusal"),
    [
        ("HIP_VISIBLE_DEVICES", "4,5,6,7", "ssh", "Choose them with ROCR_VISIBLE_DEVICES"),
        ("CUDA_VISIBLE_DEVICES", "1", "ssh", "Primus would still use the first GPUs"),
        ("ROCR_VISIBLE_DEVICES", "4,5", "slurm", "Slurm chooses"),
        ("ROCR_VISIBLE_DEVICES", "4,5", "kubernetes", "Kubernetes chooses"),
        ("ROCR_VISIBLE_DEVICES", "4,5,6,7", "ssh", None),
        ("HIP_VISIBLE_DEVICES", "0,1,2,3", "ssh", None),
    ],
)
def test_a_choice_of_gpus_reaches_the_job_or_is_refused(name, value, launcher, refusal):
    given = {**MODEL, "train_env": {name: value}, "train_launcher": launcher}
    if refusal:
        with pytest.raises(InputError, match=refusal):
            launch(1, **given)
    else:
        env = launch(1, **given)["launches"]["node1"]["env"]
        assert (env[name], env["GPUS_PER_NODE"]) == (value, "4")


def test_a_script_may_use_hip_visible_devices_and_ipv6_but_primus_may_not_use_ipv6():
    given = {"fabric_address": "fd00::1"}
    env = launch(2, train_script="/work/run.py", **given, train_env={"HIP_VISIBLE_DEVICES": "4"})["launches"]["node1"]
    assert (env["address"], env["env"]["HIP_VISIBLE_DEVICES"]) == ("fd00::1", "4")
    with pytest.raises(InputError, match="cannot use fd00::1"):
        launch(2, **MODEL, **given)


def test_a_printed_command_is_quoted_for_a_shell():
    found = launch(1, train_script="/work/run.py", train_args=AWKWARD, train_env={"NOTE": "it's $x"})
    words = shlex.split(found["record"]["command"])
    assert (words[-len(AWKWARD) :], "NOTE=it's $x" in words) == (AWKWARD, True)


def test_a_pod_runs_on_fit_nodes_with_its_index_as_its_rank_and_its_arguments_unchanged(tmp_path):
    script = tmp_path / "My Run.py"
    script.write_text("print('é')\r\n", encoding="utf-8-sig")
    given = {"train_script": script.name, "inventory_dir": str(tmp_path), "train_image": "own/torch:1"}
    text = launch(3, **given, train_args=AWKWARD, train_nodes=2, train_launcher="kubernetes")["manifest"]
    service, files, job = yaml.safe_load_all(text)
    assert files["data"] == {"My_Run.py": "print('é')\n"}
    assert [job["spec"][key] for key in ("completionMode", "completions", "backoffLimit")] == ["Indexed", 2, 0]
    pod = job["spec"]["template"]["spec"]
    assert pod["subdomain"] == service["metadata"]["name"] == job["metadata"]["name"] == "my-run"
    assert "['node1', 'node2', 'node3']" in str(pod["affinity"]["nodeAffinity"])
    container = pod["containers"][0]
    assert container["resources"]["limits"] == {"amd.com/gpu": 8}
    as_kubelet = [
        re.sub(r"\$\$|\$\(NODE_RANK\)", lambda found: "$" if found[0] == "$$" else "1", word)
        for word in container["command"]
    ]
    program(tmp_path, "python3", 'printf "%s\\n" "$PET_NODE_RANK" "$@"')
    rank, *words = run(as_kubelet, tmp_path).stdout.splitlines()
    assert (rank, words[-len(AWKWARD) - 1 :]) == ("1", ["/gpuops/My_Run.py", *AWKWARD])
    assert "--master_addr=my-run-0.my-run" in words


def test_a_pod_mounts_the_folder_of_a_script_that_is_on_the_nodes():
    text = launch(1, train_script="/work/run/train.py", train_image="own:1", train_launcher="kubernetes")["manifest"]
    pod = list(yaml.safe_load_all(text))[-1]["spec"]["template"]["spec"]
    assert pod["volumes"][-1]["hostPath"]["path"] == "/work/run"
    assert pod["containers"][0]["volumeMounts"][-1]["mountPath"] == pod["containers"][0]["workingDir"] == "/work/run"


def test_a_manifest_for_primus_refers_to_its_token_and_does_not_hold_it():
    with pytest.raises(InputError, match="must share the tokenizer"):
        launch(2, **MODEL, train_launcher="kubernetes")
    text = launch(2, "MI325X", **MODEL, train_launcher="kubernetes", train_data_dir="/shared")["manifest"]
    container = list(yaml.safe_load_all(text))[-1]["spec"]["template"]["spec"]["containers"][0]
    assert TOKEN not in text
    assert container["env"][1]["valueFrom"]["secretKeyRef"]["key"] == "HF_TOKEN"
    assert (container["workingDir"], container["command"][-3] in upstream.CONFIG_PATHS) == ("/workspace/Primus", True)
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/etc/gpuops/fabric.env", "/shared"]
    assert {"NNODES=2", "NVTE_CK_IS_V3_ATOMIC_FP32=1"} <= set(container["command"])
