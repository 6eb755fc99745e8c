"""The variables of the roles vllm and pytorch, the units and wheels that follow from them, and vLLM's errors."""

from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import driver_load, partition
from ansible_collections.gpuops.rocm.plugins.module_utils._containers import engines
from ansible_collections.gpuops.rocm.plugins.module_utils._system.systemd import BootUnit
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.placement import devices
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.pytorch import workspaces
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm import fit, hub, model, servers, unit
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.errors.serving import SERVING_ERRORS
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.explain import explain
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.serving import describe_failure
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load
from hypothesis import given
from hypothesis import strategies as st

from tests.sim import files
from tests.sim import model as simulated
from tests.support.serving import services

SECRET = "hunter2hunter2"
MI355X = devices.Gpu(0, "0000:05:00.0", "0x75a3", "gfx950", 288 << 30, [128], [0], "")
LOGS = {
    "vllm_no_platform": "RuntimeError: Failed to infer device type",
    "context_too_long": "ValueError: To serve at least one request with the model's max seq len (131072), (16.0 GiB",
    "context_beyond_model": "Value error, User-specified max_model_len (9000) is greater than the derived",
    "gpu_taken": "ValueError: Free memory on device cuda:0 (9.1/192.0 GiB) on startup is less than desired GPU memory",
    "heads_not_divided": "Total number of attention heads (9) must be divisible by tensor parallel size (2).",
    "model_too_new": "Model architectures ['NewForCausalLM'] are not supported for now. Supported architectures:",
    "remote_code": "in the HuggingFace transformers library, consider setting `trust_remote_code=True` in LLM or",
    "workers_hang": "INFO No available shared memory broadcast block found in 60 seconds.",
    "vllm_arguments": "vllm: error: unrecognized arguments: --swap-space 4",
}


@pytest.fixture(autouse=True)
def no_secrets(monkeypatch):
    for name in ("VLLM_API_KEY", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)


def settings(role, **variables):
    named = {f"{role}_{name}": value for name, value in variables.items()}
    return load(["container_images", role], named, lambda value: value)


def test_a_server_is_private_by_default_and_no_secret_is_returned():
    found = settings("vllm", model="Qwen/Qwen2.5-72B-Instruct", api_key=SECRET, hf_token=SECRET)
    assert [(each["name"], each["host"], each["port"]) for each in found["vllm_servers"]] == [
        ("default", "127.0.0.1", 8000)
    ]
    assert SECRET not in repr(found)


def test_values_as_people_type_them_give_the_same_server():
    clean = {"name": "a", "model": "lab/a", "port": 81, "devices": [0, 1, 2], "share": False, "max_model_len": 32768}
    typed = {"name": "a\r", "model": "https://huggingface.co/lab/a/\n", "port": "81", "devices": "0 - 1, 2"}
    typed.update(share="No", max_model_len="32K", host="localhost", env={"A": True}, volumes="/m:ro")
    clean.update(env={"A": "1"}, volumes=["/m:/m:ro"], args=["--seed", "1", "--hf-overrides", '{"a": 1}'])
    expected = settings("vllm", servers=[clean])["vllm_servers"]
    for args in ("--seed 1 --hf-overrides '{\"a\": 1}'", ["--seed 1", "--hf-overrides", {"a": 1}]):
        assert settings("vllm", servers=typed, args=args)["vllm_servers"] == expected
    assert servers.parse(expected, "servers", None) == expected


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "10.0.0.5"])
def test_a_public_address_needs_a_key(host, monkeypatch):
    with pytest.raises(InputError, match="with no API key"):
        settings("vllm", model="lab/a", host=host)
    monkeypatch.setenv("VLLM_API_KEY", f"{SECRET}\r\n")
    assert settings("vllm", model="lab/a", host=host)["vllm_servers"][0]["host"] == host


@pytest.mark.parametrize(
    ("role", "variables", "words"),
    [
        ("vllm", {"args": f"--api-key {SECRET}"}, "Use vllm_api_key"),
        ("vllm", {"args": [f"--hf_tok={SECRET}"]}, "Use vllm_hf_token"),
        ("vllm", {"args": "--host 0.0.0.0"}, "--host cannot be among them"),
        ("vllm", {"args": f"--api-key '{SECRET}"}, "No closing quotation"),
        ("vllm", {"args": "--x " + "y" * 40000}, "longer than"),
        ("vllm", {"env": {"HF_TOKEN": SECRET}}, "HF_TOKEN looks like a secret"),
        ("vllm", {"env": f"HF_TOKEN={SECRET}"}, "Give a mapping"),
        ("vllm", {"env": {"HIP_VISIBLE_DEVICES": 0}}, "Choose GPUs with devices"),
        ("vllm", {"env": {"A": "1\nExecStart=x"}}, "one line"),
        ("vllm", {"hub_url": f"https://me:{SECRET}@hub"}, "login in a URL"),
        ("vllm", {"api_key": f"{SECRET} {SECRET}"}, "no space"),
        ("vllm", {"api_key": [SECRET]}, "must be text"),
        ("vllm", {"servers": [{"name": "a", "api_key": SECRET}]}, "has a secret"),
        ("vllm", {"servers": {"a": {"api_key": SECRET}}}, "each with a name"),
        ("vllm", {"servers": [{"name": "../a"}]}, "Use up to 48 letters"),
        ("vllm", {"servers": [{"name": "a", "modle": "a"}]}, "Did you mean 'model'"),
        ("vllm", {"servers": [{"name": "a"}]}, "has no model"),
        ("vllm", {"servers": [{"name": "a", "model": "a", "revision": 1.10}]}, "Put it in quotes"),
        ("vllm", {"servers": [{"name": n, "model": "a"} for n in "ab"]}, "both have the port 8000"),
        ("vllm", {"servers": [{"name": "a"}], "model": "a"}, "are both set"),
        ("vllm", {"model": "--help"}, "Give a name on the hub"),
        ("vllm", {"model": "a", "image": "rocm/vllm:latest"}, "whatever was pushed last.* run once with"),
        ("vllm", {"port": 70000}, "from 1 to 65535"),
        ("vllm", {"devices": "3-1"}, "Give GPU numbers"),
        ("vllm", {"devices": ","}, "Give GPU numbers"),
        ("vllm", {"devices": "cpu"}, "needs GPUs"),
        ("vllm", {"tensor_parallel_size": 0}, "1 or more"),
        ("vllm", {"cache_dir": "hf"}, "absolute path"),
        ("pytorch", {"version": 2.10}, "Put it in quotes"),
        ("pytorch", {"dir": "work"}, "Give a path"),
        ("pytorch", {"workspaces": [{"name": "a"}] * 2}, "the name a twice"),
        ("pytorch", {"workspaces": [{"name": "a", "devices": []}]}, "Give GPU numbers"),
        ("pytorch", {"workspaces": [{"name": "a", "packages": "numpy"}]}, "come from its image"),
        ("pytorch", {"workspaces": [{"name": "a", "packages": ["--pre"]}], "method": "venv"}, "no options"),
    ],
)
def test_bad_input_is_refused_and_no_secret_is_shown(role, variables, words):
    with pytest.raises(InputError, match=words) as raised:
        settings(role, **variables)
    assert SECRET not in str(raised.value)


@given(st.lists(st.text(st.characters(min_codepoint=1, max_codepoint=300), max_size=12), max_size=4))
def test_any_argument_survives_systemd_quoting(arguments):
    line = unit._line(["/bin/true", *arguments])
    assert "\n" not in line and "$" not in line.replace("$$", "")
    assert [word.replace("$$", "$") for word in services.words(line)] == ["/bin/true", *arguments]


def test_a_docker_unit_waits_for_docker_and_holds_no_key():
    [server] = settings("vllm", model="lab/a", api_key=SECRET)["vllm_servers"]
    found = model.Model("lab/a", "main", "0" * 40, {}, 1, model.shape_of({}, ""))
    engine, layout = engines.Docker("/usr/bin/docker"), fit.Layout(1, [MI355X], [])
    lines = unit.text(server, found, layout, engine, "a:1", "/data/hf", hub.DEFAULT_URL).splitlines()
    assert {"Wants=network-online.target docker.service", "RequiresMountsFor=/data/hf"} <= set(lines)
    [after] = [line.removeprefix("After=").split() for line in lines if line.startswith("After=")]
    assert {"docker.service", driver_load.UNIT.name, BootUnit(Path(), partition.UNIT).name} < set(after)
    [start] = [line.split() for line in lines if line.startswith("ExecStart=")]
    assert {"--env=VLLM_API_KEY", "--host=127.0.0.1", "--ipc=host", "--ulimit=memlock=-1:-1"} <= set(start)
    assert SECRET not in "".join(lines)


@pytest.mark.parametrize("error", SERVING_ERRORS, ids=lambda error: error.id)
def test_each_vllm_error_matches_only_its_own_explanation(error):
    assert [each["id"] for each in explain(f"(EngineCore pid=7) ERROR 12-25 {LOGS[error.id]}")] == [error.id]


def test_an_unknown_error_is_shown_by_its_first_line():
    log = "INFO non-default args: {'trust_remote_code': True}\nError: No such container: a\n"
    log += "KeyError: 'rope'\nRuntimeError: Engine core failed."
    said = describe_failure({"name": "a", "summary": "It died.", "log": log, "outcome": "Undone."})
    assert "Its first error: KeyError: 'rope'" in said and "Cause" not in said


def test_gpu_numbers_follow_bus_order_and_hip_ordinals_follow_the_topology(tmp_path):
    node = simulated.instinct(0x74A1, 90402, 304, 192, count=3, ports=False)
    node.gpus.reverse()
    node.gpus[1].in_kfd = False
    found = devices.read(str(files.write(node, tmp_path)))
    assert [(gpu.bdf[5:7], gpu.ordinals) for gpu in found.gpus] == [("05", [1]), ("15", []), ("65", [0])]
    assert [gpu.number for gpu in found.select(devices.parse("65:00.0, 0"), "")] == [0, 2]
    for name, words in (("1", "the driver does not offer"), ("8", "has GPUs 0-2. devices takes GPU numbers")):
        with pytest.raises(InputError, match=words):
            found.select([name], "")


def chosen_wheels(gpus=(MI355X,), **keys):
    [workspace] = settings("pytorch", method="venv", workspaces={"name": "a", **keys})["pytorch_workspaces"]
    return workspaces.choose_wheels(workspace, gpus)


def test_the_wheels_match_the_gpus():
    assert chosen_wheels(packages="torchvision, numpy>=1,<3 peft[a,b]") == (
        "https://repo.amd.com/rocm/whl-multi-arch/",
        ["torch[device-gfx950]==2.12.0+rocm7.14.1", "torchvision[device-gfx950]"],
        ["numpy>=1,<3", "peft[a,b]"],
    )
    mixed = [MI355X, MI355X._replace(gfx="gfx1100"), MI355X]
    assert chosen_wheels(mixed, version="2.11.0").from_index == ["torch[device-gfx1100,device-gfx950]==2.11.0"]
    assert chosen_wheels(index_url="https://download.pytorch.org/whl/rocm7.0").from_index == ["torch"]
    with pytest.raises(InputError, match=r"no code for the MI355X \(gfx950\), which needs ROCm 7.0.1"):
        chosen_wheels(index_url="https://download.pytorch.org/whl/rocm6.4")


def test_only_the_unnamed_workspace_shares_its_gpus():
    assert [(each["name"], each["share"]) for each in settings("pytorch")["pytorch_workspaces"]] == [("default", True)]
    assert not settings("pytorch", workspaces=[{"name": "a"}])["pytorch_workspaces"][0]["share"]
    assert settings("pytorch", method="venv")["__pytorch_pull"]["rocm_images"] == []


def test_a_vault_value_of_an_older_ansible_is_accepted_and_not_returned():
    class Vaulted:
        def __str__(self):
            return SECRET

    found = settings("vllm", model="lab/a", host="0.0.0.0", api_key=Vaulted(), hf_token=Vaulted())
    assert {"vllm_api_key", "vllm_hf_token"}.isdisjoint(found)
