"""The serve playbook over real SSH with real Podman, a real model, and the real huggingface_hub and openai clients.

The GPUs are simulated. A stand-in for vLLM serves with transformers, and another runs the unit's commands; the
real systemd only reads the unit. The tests share a host and run in order.
"""

import json
import shlex
import sys
import uuid

import pytest

from tests.lab import PODMAN, TEST_PYTHON, Lab
from tests.lab.play import Run, state
from tests.support import serving
from tests.support.ansible import ansible
from tests.support.processes import wait_for
from tests.support.serving.hub import Hub

TOKEN, KEY, NEW_KEY = "hf_" + "t0ken" * 6, 'sk-$first"k3y0k3y%\\', "sk-second-k3y0k3y"
SECRETS = ("t0ken", "k3y0k3y")
AWKWARD = "{% if $HOME %} \"a\" 'b' \\n ; %h ${PATH} é\n"
TOO_LONG = (
    "ValueError: To serve at least one request with the model's max seq len (32768), (10.0 GiB KV cache is needed"
)
CLIENT = """import sys, openai
client = openai.OpenAI(base_url="http://node01:8000/v1", api_key=sys.stdin.read(), max_retries=0)
model = client.models.list().data[0].id
print(client.completions.create(model=model, prompt="January, February, March,", max_tokens=10).choices[0].text)
"""
# Reads every command line on the host, again and again, until it is told to stop.
WATCH = "until [ -e /root/enough ]; do cat /proc/[0-9]*/cmdline | tr '\\0' ' ' >> /root/commands; sleep 0.3; done"


@pytest.fixture(scope="module")
def host():
    with Lab() as lab, Hub() as hub:
        host = lab.add("node01", mounts=TEST_PYTHON, packages=[*PODMAN, "systemd"])
        host.client, host.hub = lab.add("client", profile=None, mounts=TEST_PYTHON), hub
        serving.lend_python(host, TEST_PYTHON)
        serving.run_services(host)
        lab.registry.push("lab/vllm:1", files=serving.vllm_image())
        host.image = f"{lab.registry.address}/lab/vllm:1"
        lab.share(hub.server_port)
        host.commit = hub.add(serving.REAL_MODEL, {**serving.real_model(), "onnx/model.onnx": 1 << 40}, TOKEN)
        hub.add("lab/one", serving.parrot("one"))
        hub.add("lab/two", serving.parrot("two"))
        hub.add("lab/dies", serving.parrot(lab_dies=f"the key is {NEW_KEY}\n{TOO_LONG}"))
        hub.add("lab/mute", serving.parrot(""))
        hub.add("lab/huge", {**serving.parrot(), "model.safetensors": 3 << 40})
        yield host


def serve(host, *flags, env=None, **variables):
    settings = {"vllm_image": host.image, "vllm_hub_url": host.hub.url, "container_images_keep_free": "100MiB"}
    inventory = host.lab.inventory(host.lab.folder / f"cluster-{uuid.uuid4().hex}", [host], **settings, **variables)
    env = {"HF_TOKEN": "", "VLLM_API_KEY": "", **(env or {})}
    return Run(ansible("ansible-playbook", "playbooks/serve.yml", "-i", inventory, *flags, env=env))


def module(host, *servers, **arguments):
    """The module alone, which costs a fraction of a playbook."""
    listed = [{"image": host.image, **server} for server in servers]
    arguments = json.dumps({"servers": listed, "hub_url": host.hub.url, **arguments})
    inventory = host.lab.inventory(host.lab.folder / "alone", [host])
    command = ["-i", inventory, "all", "--become", "-m", "gpuops.rocm.vllm_server", "-a", arguments]
    output = ansible("ansible", *command, env={"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}).stdout
    return {**json.JSONDecoder().raw_decode(output.partition("=> ")[2])[0], "output": output}


def ask(host, key):
    return host.client.run(f"{sys.executable} -c {shlex.quote(CLIENT)}", user="ops", stdin=key, check=False)


def calls(host):
    return host.run("cat /run/services/calls; : > /run/services/calls").stdout.splitlines()


def journal(host, name):
    return host.run(f"journalctl --unit=vllm-{name}.service").stdout


def started_with(host, name):
    return json.loads(journal(host, name).rpartition("started with ")[2].splitlines()[0])


@pytest.fixture(scope="module")
def serve_real_model(host, tmp_path_factory):
    """Runs the playbook for the real model, with its token in Vault and its key in the environment."""
    folder = tmp_path_factory.mktemp("vault")
    (folder / "password").write_text("open sesame")
    (folder / "secrets.yml").write_text(f"vllm_hf_token: |\n  {TOKEN}\n")
    vault = ["--vault-password-file", folder / "password"]
    assert ansible("ansible-vault", "encrypt", *vault, folder / "secrets.yml").returncode == 0
    flags = [
        *vault,
        "-e",
        f"@{folder}/secrets.yml",
        "-e",
        f"vllm_model={serving.REAL_MODEL}",
        "-e",
        "vllm_host=0.0.0.0",
    ]
    return lambda *more: serve(host, *flags, *more, env={"VLLM_API_KEY": KEY})


def test_no_model_or_one_too_large_is_refused_before_a_pull_or_a_download(host):
    before = state(host)
    serve(host).refused("No host has a model to serve")
    serve(host, vllm_model="lab/huge").refused("lab/huge does not fit", "384.0 GiB of each GPU")
    assert state(host) == before


def test_a_real_model_answers_the_openai_client_and_no_secret_shows(host, serve_real_model):
    host.run(f"timeout 900 sh -c {shlex.quote(WATCH)} >/dev/null 2>&1 &")
    run = serve_real_model("-vvv", "--diff").passed()
    host.run("touch /root/enough")
    assert f"default serves {serving.REAL_MODEL} at http://127.0.0.1:8000/v1, and on" in run.text
    assert "simulated GPU 0, tensor-parallel size 1" in run.text
    assert "April, May, June" in ask(host, KEY).stdout
    assert "AuthenticationError" in ask(host, "sk-wrong").stderr
    assert started_with(host, "default")["gpus"] == ["/dev/dri/renderD128"]
    assert started_with(host, "default")["options"]["model_tag"].startswith("/data/hf/hub/")

    commands = host.run("cat /root/commands").stdout
    assert "snapshot_download" in commands and "vllm serve" in commands and "ExecStart=" in run.output
    for text in (run.output, commands, journal(host, "default")):
        assert [secret for secret in SECRETS if secret in text] == []
    places = "/etc /run /var/log /var/lib/gpuops /dev/shm /tmp /root/.ansible /home /data/hf"
    assert host.run(f"grep -rlsI -D skip t0kent0ken {places}", check=False).stdout == ""
    readable = host.run(f"grep -rlsI -D skip k3y0k3y {places}", user="ops", check=False).stdout
    assert (readable, host.run("grep -c k3y0k3y /etc/gpuops/vllm/default.env").stdout) == ("", "1\n")


def test_a_rerun_restarts_nothing_and_asks_the_hub_nothing(host, serve_real_model):
    calls(host), host.hub.requests.clear()
    assert serve_real_model().passed().changed == {"node01": 0}
    assert (calls(host), host.hub.requests) == ([], [])


def test_it_answers_again_after_a_restart_of_the_node(host):
    host.run("systemctl boot")
    listens = "python3 -c \"import socket; socket.create_connection(('127.0.0.1', 8000))\""
    wait_for(lambda: host.run(f"sleep 1; {listens}", check=False).returncode == 0, 600)
    assert "April, May, June" in ask(host, KEY).stdout
    assert (journal(host, "default").count("started with"), host.hub.requests) == (2, [])


def test_servers_get_their_own_gpus_and_special_characters_arrive_unchanged(host):
    first = {
        "name": "a",
        "model": "lab/one",
        "args": ["--chat-template", "%h $HOME"],
        "env": {"GREETING": '$A "%n" \\'},
    }
    second = {"name": "b", "model": "lab/two", "port": 8001, "devices": "0-1"}
    result = module(host, {"name": "default", "state": "absent"}, first, second, api_key=KEY)
    found = [(each["gpus"], each["tensor_parallel_size"], each["completion"]) for each in result["servers"]]
    assert found == [([2], 1, "one"), ([0, 1], 2, "two")]
    seen = started_with(host, "a")
    assert (seen["options"]["chat_template"], seen["greeting"], seen["options"]["host"]) == (
        "%h $HOME", '$A "%n" \\', "127.0.0.1",
    )  # fmt: skip
    assert started_with(host, "b")["gpus"] == ["/dev/dri/renderD128", "/dev/dri/renderD129"]
    assert host.run("find /etc /var/lib/gpuops -name '*default*' -path '*vllm*'").stdout == ""


def test_the_real_systemd_reads_the_unit_as_we_mean_it(host):
    from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm import unit

    done = host.run("systemd-analyze verify /etc/systemd/system/vllm-a.service")
    assert done.stdout + done.stderr == ""
    host.run("/usr/bin/journalctl --unit=vllm-a.service --since=@1.500 --lines=1 --output=cat --all --quiet --no-pager")
    host.write("/tmp/text.service", f"[Service]\nExecStart=/bin/true\nEnvironment={unit.quote(f'A={AWKWARD}')}\n")
    assert (
        f"Environment: A={AWKWARD}"
        in host.run("SYSTEMD_LOG_LEVEL=debug systemd-analyze verify /tmp/text.service").stdout
    )


def test_settings_that_fail_are_explained_and_undone(host):
    before = host.run("cat /etc/systemd/system/vllm-* /etc/gpuops/vllm/*").stdout
    swapped = [{"name": "a", "model": "lab/one", "port": 8001}, {"name": "b", "model": "lab/dies"}]
    result = module(host, *swapped, api_key=NEW_KEY, progress_interval=1)
    for words in ("It died after", "Fix: Lower max_model_len", "b is back on its last working settings, and answers"):
        assert words in result["msg"]
    assert "serving: [node01] " in result["output"] and "the key is ********" in result["output"]
    assert "k3y0k3y" not in result["output"]
    assert host.run("cat /etc/systemd/system/vllm-* /etc/gpuops/vllm/*").stdout == before
    assert "a is back on its last working settings, and answers at http://127.0.0.1:8000/v1" in result["msg"]


def test_a_run_without_the_api_key_is_refused_for_a_server_that_has_one(host):
    assert "has an API key, and this run has none" in module(host, {"name": "a", "model": "lab/one"})["msg"]


def test_two_servers_swap_ports_while_a_third_that_never_worked_is_removed(host):
    swapped = [{"name": "a", "model": "lab/one", "port": 8001, "devices": [0]}, {"name": "b", "model": "lab/two"}]
    host.run("truncate -s 2 /data/hf/hub/models--lab--one/snapshots/*/config.json")  # to be fetched again
    result = module(host, *swapped, {"name": "c", "model": "lab/mute", "port": 8002}, api_key=KEY)
    found = [(each["url"], each["gpus"], each["completion"]) for each in result["servers"]]
    assert found == [("http://127.0.0.1:8001/v1", [0], "one"), ("http://127.0.0.1:8000/v1", [1], "two")]
    assert "It lists the model, and answered a completion" in result["msg"] and "c has never worked" in result["msg"]
    assert host.run("podman ps --all --format '{{.Names}}' | sort").stdout.split() == ["gpuops-vllm-a", "gpuops-vllm-b"]
    assert host.run("ls /var/lib/gpuops/claims; cat /run/services/errors").stdout.split() == [
        "vllm.a.json", "vllm.b.json",
    ]  # fmt: skip
